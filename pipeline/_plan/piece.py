"""A lowered subgraph, whose last maps are still open to merging and reordering."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

from .._compiler.frontend.trace import Traced
from .._runtime.core.draws import Seed
from .._runtime.core.iterator import Iterator
from .._runtime.core.program import RowIndex
from .._types.spec import Spec
from .advice import Advice
from .report import Line


class Mode(IntEnum):
    """What pulling from an iterator involves."""

    NATIVE = 0
    #: It may wait for Python that runs on other threads, so the pool must not pull it.
    WAITS_FOR_PYTHON = 1
    #: It runs Python on the thread that pulls, so it must not be read ahead unasked.
    RUNS_PYTHON = 2


@dataclass(frozen=True)
class Positions:
    """Which of an indexable source's rows are wanted, in what order."""

    count: int
    origin: int
    label: str = "positions"
    #: As Indices takes them, outermost first.
    steps: tuple[tuple[int, Seed | None, int, int], ...] = ()
    #: For several sources side by side: builds the iterator that reads them all at these positions.
    read: Callable[["Positions"], Iterator] | None = None

    def sliced(self, first: int, stride: int, count: int) -> "Positions":
        return replace(self, count=count, steps=((0, None, first, stride), *self.steps))

    def permuted(self, seed: Seed) -> "Positions":
        return replace(self, steps=((self.count, seed, 0, 1), *self.steps))

    def at(self, outer: "Positions") -> "Positions":
        return replace(self, count=outer.count, steps=(*outer.steps, *self.steps))


class Batching(NamedTuple):
    keeps_tensors: bool


@dataclass
class Stage:
    """One function of a map or a filter."""

    function: Callable[..., Any]
    #: What Python calls: `function`, or it behind the results that a peek kept.
    in_python: Callable[..., Any]
    label: str
    seed: Seed
    line: Line
    #: Of its input. None if that is known only from the first row.
    spec: Spec | None
    traced: Traced | None = None
    #: False for a function that is Python whatever its input is.
    may_trace: bool = True
    parallelism: int | None = None
    filters: bool = False
    unpacks: bool = True
    #: It reads a source, so rows that are not wanted need not pass through it.
    is_source: bool = False
    #: Kept by the node, so that its advice is given once.
    advice: Advice | None = None
    #: Kept by the node too, since it is for later epochs.
    row_index: RowIndex | None = None
    #: If Python is to run in that many processes: gives what stands in for it, as a Step takes it.
    in_processes: Callable[[int, Batching | None], tuple[Callable[..., Any], Any]] | None = None
    #: Set if a batch comes next.
    batching: Batching | None = None
    #: The error to raise if it draws at random, since a cache would freeze its draws.
    if_random: str | None = None
    #: What it captured is read again when that changes.
    is_watched: bool = False
    #: For a lookup that is an iterator and not a function: builds it over the indices.
    fetch: Callable[[Iterator], Iterator] | None = None


@dataclass
class Piece:
    base: Iterator | Positions
    #: Of the output. None if that is known only from the first row.
    spec: Spec | None
    #: Of `base`.
    mode: Mode = Mode.NATIVE
    #: To be applied to `base`.
    stages: list[Stage] = field(default_factory=list)
    #: `base` gives an indexable source's positions, in some order.
    gives_indices: bool = False

    @property
    def stages_are_pure_maps(self) -> bool:
        return all((s.traced is not None or s.is_source) and not s.filters for s in self.stages)
