"""The operators of a physical plan. They are plain data, from which each epoch builds iterators."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

from ..._base.checks import AUTOTUNE
from ..._compiler.breaks.deferred import Deferred
from ..._compiler.breaks.split import SplitFunction
from ..._compiler.compile import Compiled
from ..._compiler.frontend.trace import Traced
from ..._io.formats.segments import Segments
from ..._runtime.core.stores import Store
from ..._types.spec import Spec
from ..analysis.blocks import Blocks
from ..analysis.uses import Use
from ..logical.maps import Filter, FunctionNode
from ..logical.node import Node
from ..logical.random_access import RandomAccessSource
from ..logical.subsets import Runs
from .info import StageInfo


class Mode(IntEnum):
    """What pulling from an operator involves."""

    NATIVE = 0
    #: It may wait for Python that runs on other threads, so the pool must not pull it.
    WAITS_FOR_PYTHON = 1
    #: It runs Python on the thread that pulls, so it must not be read ahead unasked.
    RUNS_PYTHON = 2


class Puller(Enum):
    """Which thread may pull a ring's input."""

    ANY = auto()
    FEEDER = auto()
    CALLER = auto()


@dataclass(eq=False)
class Operator:
    """Used as it is, it runs its node's own iterator over its inputs."""

    use: Use
    inputs: list["Operator"]
    info: StageInfo
    mode: Mode = field(default=Mode.NATIVE, kw_only=True)
    #: It gives indices into a source, and a lookup comes later.
    gives_indices: bool = field(default=False, kw_only=True)


class Stride(NamedTuple):
    """Index `i` becomes `first + stride * i`."""

    first: int
    stride: int


class Permutation(NamedTuple):
    length: int
    seed: int
    #: If it goes by blocks: those, and into how many windows they are grouped.
    blocks: Blocks | None = None
    windows: int = 1


class Listed:
    """The indices that a Dispatch gives one of its inputs."""


IndexStep = Stride | Permutation | Runs | Listed


@dataclass(eq=False)
class Indices(Operator):
    """The numbers from 0 to `count`, put through `steps`."""

    count: int
    #: What errors call the source. In an inner dataset they name the row that opened it.
    origin: str | None
    steps: list[IndexStep] = field(default_factory=list)
    gives_indices: bool = field(default=True, kw_only=True)

    def select(self, first: int, stride: int, count: int) -> None:
        self.count = count
        if (first, stride) != (0, 1):
            self.steps.insert(0, Stride(first, stride))


@dataclass(eq=False)
class IndexedZip(Operator):
    """A zip whose inputs all begin with Indices, so that a selection can go into each."""


@dataclass(eq=False)
class Dispatch(Operator):
    """A concatenate whose last input is Indices. It passes each to the input that has that row."""

    #: For each other input: its first row, and the first step of the Indices in it.
    starts: list[int]
    lists: list[Listed]


@dataclass(eq=False)
class Stage:
    """A map's or a filter's function, or a source's lookup."""

    use: Use
    node: FunctionNode | RandomAccessSource
    function: Callable[..., Any]
    input_spec: Spec | None
    #: None if it runs as Python, or is traced at its first row.
    traced: Traced | None
    info: StageInfo
    #: What Python calls in place of `function`, to run its pure parts natively.
    split: SplitFunction | None = None
    #: It is a part of its node's function, and the stage that runs the rest checks its guard.
    is_segment: bool = False
    #: Its input is what the head of `split` gave.
    follows_head: bool = False
    #: Its function is compiled but for its assignments. With `is_segment`, it is that native part.
    deferred: Deferred | None = None

    @property
    def is_lookup(self) -> bool:
        return isinstance(self.node, RandomAccessSource)

    @property
    def filters(self) -> bool:
        return isinstance(self.node, Filter)


class Batching(NamedTuple):
    keeps_tensors: bool


@dataclass(eq=False)
class Apply(Operator):
    """Applies its stages to each row, in one iterator."""

    stages: list[Stage]
    #: Over its stages: whether one filters, and the product of their numbers of paths.
    filters: bool = False
    paths: int = 1
    compiled: Compiled | None = None
    puller: Puller = Puller.ANY
    #: If it runs Python off the caller's thread: AUTOTUNE, or the number of calls at once.
    python_calls: int | None = None
    processes: int = 0
    #: Set if a batch comes next.
    batching: Batching | None = None
    #: Set if it writes its results straight into batches.
    batch_size: int | None = None


@dataclass(eq=False)
class Fetch(Operator):
    """Looks indices up in a filled cache or a saved dataset."""

    origin: str
    #: None for a saved dataset, which is opened for each epoch.
    store: Store | None


@dataclass(eq=False)
class Read(Operator):
    """Looks indices up in indexed files or a table."""

    segments: Segments
    #: All that the plan loads fits in memory.
    fits: bool


@dataclass(eq=False)
class Fill(Operator):
    """Passes rows on, and stores them."""

    origin: str
    #: For a file: what it is to say of itself.
    notes: dict[str, Any] = field(default_factory=dict)
    #: Why a file that is there cannot be used.
    problem: str | None = None


@dataclass(eq=False)
class Call(Operator):
    """`scan` or `interleave`."""

    compiled: Compiled | None = None
    #: Set if a row of this many elements is itself the one batch of the dataset that it opens.
    whole_batch_size: int = 0


@dataclass(eq=False)
class Prefetch(Operator):
    """A ring that holds rows ahead of their consumer."""

    size: int = AUTOTUNE
    #: What the tuner learns is kept with this node, under `role`.
    owner: Node | None = None
    role: str = "prefetch"
    puller: Puller = Puller.ANY
    #: It ends an inner dataset, and shares a limit on Python calls with the others that are open.
    is_limited: bool = False
    #: Its workers stack its input's batches.
    stacks: bool = False


def calls_of(asked: Iterable[int | None]) -> int:
    """Of fused stages. An explicit `num_parallel_calls` is a cap, and the lowest one holds."""
    return min((calls for calls in asked if calls and calls != AUTOTUNE), default=AUTOTUNE)
