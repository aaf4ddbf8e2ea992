"""A Cache iterator tells its writer how the filling goes. One writer serves one iteration."""

import warnings
from collections.abc import Callable
from typing import Any

from .._base import machine
from .._base.secrets import redacted
from .._io.formats import rowfile
from .._io.formats.rowfile_storage import Storage
from .._plan.analysis.uses import CacheScope
from .._plan.logical.stored import CacheContents, CacheSlot, StoredSeeds
from .._runtime.core.stores import MemoryStore, Store
from .._types.spec import Spec

#: The share of the spare memory that a cache may take.
_SHARE_OF_SPARE = 0.8


class CacheWriter:
    label: str
    #: As Iteration has them, and this cache's key there.
    outages: dict[CacheScope, BaseException]
    scope: CacheScope
    _has_warned = False

    @property
    def has_gaps(self) -> bool:
        """Elements were dropped for an error that may pass, so what was read is not to be kept."""
        return self.scope in self.outages

    def _forget_outage(self) -> None:
        if (error := self.outages.pop(self.scope, None)) is not None:
            self.warn(f"ignore_errors dropped some for an error that may pass ({error!r:.200})")

    def warn(self, problem: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{self.label} is passing elements through: {problem}", stacklevel=2)

    def on_error_row(self, error: BaseException) -> None:
        self.warn(f"an element raised {type(error).__name__}; put ignore_errors() before the cache")


class MemoryCacheWriter(CacheWriter):
    """Each iteration fills a store of its own, so that it needs no lock."""

    def __init__(
        self, label: str, slot: CacheSlot, seeds: StoredSeeds, repeatable: bool, spec: Spec | None
    ) -> None:
        self.label, self.slot, self.seeds, self.repeatable = label, slot, seeds, repeatable
        self.spec = spec
        self.store: MemoryStore | None = None

    def open(self) -> Store | None:
        if not self.slot.is_too_large:
            kept = self.slot.contents
            prefix = kept.store if kept and kept.seeds == self.seeds and self.repeatable else None
            self.store = MemoryStore(int(machine.spare_memory() * _SHARE_OF_SPARE), prefix)
        return self.store

    def finish(self) -> None:
        kept, store = self.slot.contents, self.store
        if store is None or (kept is not None and kept.store.is_finished):
            return
        if store.is_finished or (
            self.repeatable and store.count > (kept.store.count if kept else 0)
        ):
            self.slot.contents = CacheContents(store, self.seeds, self.spec)

    def close(self) -> None:
        if not self.has_gaps:
            self.finish()
        self.store = None
        self._forget_outage()

    def fail(self, error: BaseException) -> None:
        self.store = self.slot.contents = None
        self.slot.is_too_large = True
        self.warn("they do not fit in memory; give it a filename")


class FileCacheWriter(CacheWriter):
    def __init__(
        self,
        label: str,
        storage: Storage,
        path: str,
        notes: dict[str, Any],
        repeatable: bool,
        spec: Spec | None,
        later_notes: Callable[[bool], dict[str, Any]] | None = None,
    ) -> None:
        """`later_notes(is_whole)` gives those that are known only once the filling has stopped."""
        self.storage, self.later_notes = storage, later_notes
        self.label, self.path, self.notes, self.repeatable = label, path, notes, repeatable
        self.structure = spec and spec.structure
        self.writer: rowfile.Writer | None = None

    def _all_notes(self, *, is_whole: bool) -> dict[str, Any]:
        return self.notes | (self.later_notes(is_whole) if self.later_notes else {})

    def _may_continue(self, notes: dict[str, Any]) -> bool:
        return self.repeatable and all(notes.get(key) == value for key, value in self.notes.items())

    def open(self) -> Store | None:
        try:
            self.writer = self.storage.writer(self.path, self._may_continue, self.structure)
        except BlockingIOError as error:
            self.find_busy(error)
        except OSError as error:
            self.fail(error)
        return None if self.writer is None else self.writer.store

    def find_busy(self, error: BaseException) -> None:
        """The other writer will finish the file."""

    def finish(self) -> None:
        assert self.writer is not None
        try:
            self.writer.commit(self._all_notes(is_whole=True))
        except (OSError, ValueError) as error:
            self.writer.discard()
            self.report(error)

    def fail(self, error: BaseException) -> None:
        if self.writer is not None:
            self.writer.discard()
            self.writer.close()
            self.writer = None
        self.report(error)

    def report(self, error: BaseException) -> None:
        reason = getattr(error, "strerror", None) or error
        self.warn(f"cannot write {redacted(self.path)}: {reason}")

    def close(self) -> None:
        writer, self.writer = self.writer, None
        if writer is None:
            return
        try:
            notes = {} if writer.store.is_finished else self._all_notes(is_whole=False)
            if notes and self.repeatable and writer.store.count and not self.has_gaps:
                writer.seal(notes)
            else:
                writer.discard()
        except (OSError, ValueError):
            writer.discard()
        finally:
            writer.close()
            self._forget_outage()


class SaveWriter(FileCacheWriter):
    """It raises for what a cache only warns of."""

    def _may_continue(self, notes: dict[str, Any]) -> bool:
        return False

    @property
    def has_gaps(self) -> bool:
        if (error := self.outages.get(self.scope)) is not None and not self._has_warned:
            self._has_warned = True
            error.add_note("it may pass, so save does not leave its element out for good")
            raise error
        return error is not None

    def find_busy(self, error: BaseException) -> None:
        raise BlockingIOError(f"another save is writing {self.path}")

    def on_error_row(self, error: BaseException) -> None:
        raise error

    def report(self, error: BaseException) -> None:
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, error.strerror, redacted(self.path))
        raise error
