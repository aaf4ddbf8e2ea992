"""`cache`, `snapshot`, `save` and `load`."""

import os
import sys
import warnings
from functools import partial
from typing import Any, NamedTuple

from .. import _checks, _rowfile
from .._errors import DataError
from .._plan.piece import Mode, Piece, Positions, Stage
from .._plan.planner import Planner
from .._plan.seeds import Randomness
from .._runtime import cache
from .._runtime.iterator import Iterator
from .._runtime.stores import Store
from .._sources.remote import is_url
from .._sources.storage import storage_for
from .._spec import Spec, TensorSpec
from .._trace.trace import Binding
from .fingerprint import digest_code, digest_files, digest_value
from .keepers import FileKeeper, MemoryKeeper, SaveKeeper, Seeds, Shelf
from .node import Node, Unary
from .peeking import peek_spec
from .tables import NO_SEED

_SUFFIX = ".pipeline"
_SAVED_NAME = "data" + _SUFFIX


def identity(source: Node) -> str:
    """Of the graph, its data, its code and the seeds that it was given."""
    parts = []
    for node in source.walk():
        seed = node.randomness.pair if node.randomness and node.randomness.is_given else None
        if (signature := node.signature()) is not None:
            parts.append([signature, node.contents(), digest_code(node.functions()), seed])
    return digest_value(parts)


def captured_values(bindings: list[Binding]) -> dict[str, str]:
    by_name: dict[str, list[Any]] = {}
    for name, _, value in bindings:
        if not callable(value):
            by_name.setdefault(name, []).append(value)
    return {name: digest_value(values) for name, values in by_name.items()}


def _rank_suffix() -> str:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        rank, ranks = str(distributed.get_rank()), str(distributed.get_world_size())
    else:
        rank, ranks = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "1")
    return (
        f".rank-{rank}-of-{ranks}" if (rank + ranks).isdecimal() and rank and ranks != "1" else ""
    )


def _fetching(plan: Planner, label: str, place: str, store: Store, spec: Spec | None) -> Piece:
    origin = plan.run.place(place)
    line = plan.line(label, f"{store.count} stored elements")
    fetch = partial(_fetch, plan, label, store, origin)
    stage = Stage(len, len, label, NO_SEED, line, None, is_source=True, fetch=fetch)
    return Piece(Positions(store.count, origin), spec, stages=[stage], gives_indices=True)


def _fetch(plan: Planner, label: str, store: Store, origin: int, indices: Iterator) -> Iterator:
    return cache.Fetch(plan.run, label, indices, store, origin)


class _Upstream(NamedTuple):
    rows: Iterator
    mode: Mode
    spec: Spec | None
    seeds: Seeds
    bindings: list[Binding]


class _Stored(Unary):
    _has_warned = False

    def signature(self) -> str:
        return "cache"

    def cardinality(self) -> int:
        return self.source.cardinality()

    @property
    def counts_only(self) -> bool:
        return True

    @property
    def reshuffles(self) -> bool:
        return False

    def lower_source(self, plan: Planner, pinned: Seeds | None) -> _Upstream:
        """Even a full cache does this, so that a pass takes the same seeds full or not.

        No epoch is used up: whenever the cache is filled, it gets the same elements.
        """
        seeds, lines, bindings = len(plan.ledger.taken), len(plan.lines), len(plan.bindings)
        with plan.ledger.pinning(pinned), plan.setting(passes=0, needs_positions=False):
            piece = self.source.lower(plan)
            rows, mode = plan.finish(piece)
        random = [line.label for line in plan.lines[lines:] if line.may_be_random]
        if random and plan.is_real and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{random[0]} draws at random before {self.label}, so every epoch will get the "
                f"same draws; move it after the cache",
                stacklevel=2,
            )
        return _Upstream(
            rows, mode, piece.spec, plan.ledger.taken[seeds:], plan.bindings[bindings:]
        )

    def filling(self, plan: Planner, upstream: _Upstream, keeper: Any, place: str) -> Piece:
        if plan.needs_positions:
            raise ValueError(f"{self.label} gives random access only once it is filled")
        plan.line(self.label, "fills as it is read")
        repeatable = upstream.mode is Mode.NATIVE
        origin = plan.run.place(place)
        iterator = cache.Cache(
            plan.run, self.label, upstream.rows, keeper, self.cardinality(), repeatable, origin
        )
        return Piece(iterator, upstream.spec, upstream.mode)


class MemoryCache(_Stored):
    #: From the last lowering of the source: the stages that took seeds, and its spec.
    _outline: tuple[list[Randomness], Spec | None] | None = None

    def __init__(self, source: Node) -> None:
        super().__init__(source)
        self._shelf = Shelf()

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
            return _fetching(plan, self.label, self.label, store, self._outline[1])
        upstream = self.lower_source(plan, self._shelf.seeds)
        if is_outermost:
            self._outline = plan.ledger.takers[takers:], upstream.spec
        if store is not None and store.is_finished:
            return _fetching(plan, self.label, self.label, store, upstream.spec)
        keeper = MemoryKeeper(self.label, self._shelf, upstream.seeds, upstream.mode is Mode.NATIVE)
        return self.filling(plan, upstream, keeper, self.label)


def _agree(saved: dict[str, str], captured: dict[str, str]) -> bool:
    """A release that traces more functions knows more values. Only those that both know count."""
    return all(saved[name] == captured[name] for name in saved.keys() & captured.keys())


class FileCache(_Stored):
    def __init__(
        self, source: Node, filename: str, options: Any, *, is_snapshot: bool = False
    ) -> None:
        super().__init__(source)
        self.filename, self.is_snapshot = filename, is_snapshot
        self._absolute = filename if is_url(filename) else os.path.join(os.getcwd(), filename)
        self._storage = storage_for(filename, _checks.storage_options(options))

    def describe(self) -> str:
        return f"{'snapshot' if self.is_snapshot else 'cache'}({self.filename!r})"

    def _path(self, pipeline: str) -> str:
        prefix = self._absolute
        if self.is_snapshot or os.path.isdir(prefix) or not os.path.basename(prefix):
            prefix = os.path.join(prefix, pipeline if self.is_snapshot else "cache")
        return prefix + _rank_suffix() + _SUFFIX

    @property
    def is_indexable(self) -> bool:
        return self.cardinality() >= 0 and self._storage.has(self._path(identity(self.source)))

    def lower(self, plan: Planner) -> Piece:
        if plan.is_scratch:  # which must not wait for the source files to be checked
            piece = self.source.lower(plan)
            return Piece(Positions(0, 0), piece.spec)
        pipeline = identity(self.source)
        path, problem, mapped = self._path(pipeline), None, None
        try:
            mapped = self._storage.open(path)
        except _rowfile.NewerVersion:
            raise
        except DataError as error:
            problem = str(error)
        except OSError:
            pass
        begun = mapped.contents if mapped else self._storage.unfinished_contents(path)
        same_graph = begun is not None and begun.notes.get("pipeline") == pipeline
        upstream = self.lower_source(
            plan, begun.notes["seeds"] if begun and same_graph and not plan.depth else None
        )
        captured = captured_values(upstream.bindings)
        if mapped is not None:
            if same_graph and _agree(mapped.contents.notes["captured"], captured):
                store = mapped.store(upstream.spec and upstream.spec.structure)
                return _fetching(plan, self.label, path, store, upstream.spec)
            problem = f"the pipeline that wrote {path} has changed"
        if problem and plan.is_real:
            warnings.warn(f"{problem}, so it is being rebuilt", stacklevel=2)
        notes = {"pipeline": pipeline, "captured": captured, "seeds": upstream.seeds}
        keeper = FileKeeper(
            self.label, self._storage, path, notes, upstream.mode is Mode.NATIVE, upstream.spec
        )
        return self.filling(plan, upstream, keeper, path)


class Save(_Stored):
    _has_warned = True  # saving one draw of the data is what was asked for

    def __init__(self, source: Node, folder: str, options: Any) -> None:
        super().__init__(source)
        self.path = os.path.join(folder, _SAVED_NAME)
        self._storage = storage_for(folder, _checks.storage_options(options))

    def describe(self) -> str:
        return "save"

    def lower(self, plan: Planner) -> Piece:
        upstream = self.lower_source(plan, None)
        notes = {"shapes": upstream.spec and [leaf.shape for leaf in upstream.spec.leaves]}
        keeper = SaveKeeper(self.label, self._storage, self.path, notes, False, None)
        return self.filling(plan, upstream, keeper, self.path)


class Load(Node):
    def __init__(self, folder: str, declared: Spec | None, options: Any = None) -> None:
        is_file = folder.endswith(_SUFFIX) if is_url(folder) else os.path.isfile(folder)
        path = folder if is_file else os.path.join(folder, _SAVED_NAME)
        self.path = path if is_url(path) else os.path.abspath(path)
        self.declared, self.storage_options = declared, _checks.storage_options(options)
        self._storage = storage_for(path, self.storage_options)
        self._mapped = self._storage.open(self.path)
        if declared and (own := self.known_spec()):
            own.merged(declared, "load")

    def __reduce__(self) -> tuple[Any, ...]:
        return Load, (self.path, self.declared, self.storage_options)

    def describe(self) -> str:
        return f"load({self.path!r})"

    def signature(self) -> str:
        return f"load({self.cardinality()})"

    def contents(self) -> object:
        return digest_files([self.path], self._storage.stamps)

    def cardinality(self) -> int:
        return len(self._mapped.contents.offsets) - 1

    def checksum_of(self, row: int) -> bytes:
        return self._mapped.checksum_of(row)

    @property
    def is_indexable(self) -> bool:
        return True

    @property
    def counts_only(self) -> bool:
        return True

    def known_spec(self) -> Spec | None:
        contents = self._mapped.contents
        layouts = contents.layouts(self.declared and self.declared.structure)
        if len(layouts) != 1 or contents.notes.get("shapes") is None:
            return None
        return Spec(
            layouts[0].structure,
            tuple(map(TensorSpec, contents.notes["shapes"], layouts[0].dtypes)),
        )

    def spec(self) -> Spec:
        return self.known_spec() or self.declared or peek_spec(self)

    def lower(self, plan: Planner) -> Piece:
        store = self._mapped.store(self.declared and self.declared.structure)
        return _fetching(plan, self.label, self.path, store, self.known_spec())
