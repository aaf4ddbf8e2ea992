"""`cache` and `snapshot`."""

import os
import warnings
from typing import Any

from ..._base import checks, machine
from ..._base.errors import DataError
from ..._base.secrets import redacted
from ..._execution.cache_writers import CacheSlot, FileCacheWriter, MemoryCacheWriter
from ..._io.formats import rowfile
from ..._io.formats.rowfile_storage import storage_for
from ..._io.fs.remote import is_url
from ..._types.spec import Spec
from ..analysis.fingerprint import digest_value
from ..analysis.provenance import Provenance, captured_values, identity
from ..piece import Mode, Piece, Positions
from ..planner import Planner
from ..seeds import Randomness
from .node import Node
from .stored import SUFFIX, Stored, fetching


def _rank_suffix() -> str:
    rank, ranks = machine.rank_and_size()
    return f".rank-{rank}-of-{ranks}" if ranks != 1 else ""


class MemoryCache(Stored):
    #: From the last lowering of the source: the stages that took seeds, and its spec.
    _outline: tuple[list[Randomness], Spec | None] | None = None

    def __init__(self, source: Node, freezes: bool = False) -> None:
        super().__init__(source)
        self._shelf, self.freezes = CacheSlot(), freezes

    def describe(self) -> str:
        return "cache()"

    @property
    def is_indexable(self) -> bool:
        store = self._shelf.store
        return store is not None and store.is_finished and self.cardinality() >= 0

    def lower(self, plan: Planner) -> Piece:
        store, takers = self._shelf.store, len(plan.ledger.takers)
        # An enclosing cache, which sets `passes` to 0, needs to know what the source captured.
        is_outermost = plan.is_real and plan.passes and not plan.depth
        if is_outermost and store is not None and store.is_finished and self._outline:
            with plan.ledger.pinning(self._shelf.seeds):
                for randomness in self._outline[0]:
                    plan.ledger.take(randomness, 0)
            return fetching(plan, self.label, self.label, store, self._outline[1])
        upstream = self.lower_source(plan, self._shelf.seeds)
        if is_outermost:
            self._outline = plan.ledger.takers[takers:], upstream.spec
        if store is not None and store.is_finished:
            return fetching(plan, self.label, self.label, store, upstream.spec)
        keeper = MemoryCacheWriter(
            self.label, self._shelf, upstream.seeds, upstream.mode is Mode.NATIVE
        )
        return self.filling(plan, upstream, keeper, self.label)


def _agree(saved: dict[str, str], captured: dict[str, str]) -> bool:
    """A release that traces more functions knows more values. Only those that both know count."""
    return all(saved[name] == captured[name] for name in saved.keys() & captured.keys())


class FileCache(Stored):
    def __init__(
        self,
        source: Node,
        filename: str,
        options: Any,
        freezes: bool,
        key: Any,
        *,
        is_snapshot: bool = False,
    ) -> None:
        super().__init__(source)
        self.filename, self.is_snapshot, self.freezes = filename, is_snapshot, freezes
        self._absolute = filename if is_url(filename) else os.path.join(os.getcwd(), filename)
        self._storage = storage_for(filename, checks.storage_options(options))
        self._provenance = Provenance(key)

    def describe(self) -> str:
        return f"{'snapshot' if self.is_snapshot else 'cache'}({self.filename!r})"

    def _path_named(self, name: str) -> str:
        prefix = self._absolute
        if self.is_snapshot or os.path.isdir(prefix) or not os.path.basename(prefix):
            prefix = os.path.join(prefix, name if self.is_snapshot else "cache")
        return prefix + _rank_suffix() + SUFFIX

    def _path(self, pipeline: str, *, runs: bool) -> str:
        """A snapshot from before values were followed is named for its graph alone."""
        path = self._path_named(pipeline)
        if not self.is_snapshot or (self._provenance.key is None and self._storage.has(path)):
            return path
        values = self._provenance.values(self, runs=runs)
        return self._path_named(digest_value([pipeline, values]))

    @property
    def is_indexable(self) -> bool:
        if self.cardinality() < 0:
            return False
        return self._storage.has(self._path(identity(self.source), runs=False))

    def lower(self, plan: Planner) -> Piece:
        if plan.is_scratch:  # which must not wait for the source files to be checked
            piece = self.source.lower(plan)
            return Piece(Positions(0, 0), piece.spec)
        pipeline, provenance = identity(self.source), self._provenance
        runs = plan.is_real or plan.peeking
        path, problem, mapped = self._path(pipeline, runs=runs), None, None
        try:
            mapped = self._storage.open(path)
        except rowfile.NewerVersion:
            raise
        except DataError as error:
            problem = str(error)
        except OSError:
            pass
        begun = mapped.contents if mapped else self._storage.unfinished_contents(path)
        is_same = begun is not None and begun.notes.get("pipeline") == pipeline
        is_same = begun is not None and is_same and provenance.matches(self, begun.notes, runs=runs)
        upstream = self.lower_source(
            plan, begun.notes["seeds"] if begun and is_same and not plan.depth else None
        )
        captured = captured_values(upstream.bindings)
        if mapped is not None:
            if is_same and _agree(mapped.contents.notes["captured"], captured):
                store = mapped.store(upstream.spec and upstream.spec.structure)
                return fetching(plan, self.label, path, store, upstream.spec)
            problem = f"the pipeline that wrote {redacted(path)} has changed"
        if problem and plan.is_real:
            warnings.warn(f"{problem}, so it is being rebuilt", stacklevel=2)
        notes = {"pipeline": pipeline, "captured": captured, "seeds": upstream.seeds}
        later_notes = provenance.begin_filling(self, notes) if runs else None
        repeatable = upstream.mode is Mode.NATIVE
        keeper = FileCacheWriter(
            self.label, self._storage, path, notes, repeatable, upstream.spec, later_notes
        )
        return self.filling(plan, upstream, keeper, path)
