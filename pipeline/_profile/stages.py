"""What a profile measured. Times are in seconds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._plan.physical.info import Execution, StageInfo

#: In the units of the runtime's clock, and of spans.
SECOND = 1e9
#: The name of the consumer's own work.
TRAIN = "train"


@dataclass(eq=False)
class Stage:
    """One iterator's times over all epochs. In an interleave, the sum over its datasets."""

    label: str
    #: The iterator's class.
    kind: type
    infos: tuple[StageInfo, ...] = ()
    inputs: list["Stage"] = field(default_factory=list)
    #: Of an interleave: the last stage of its datasets, and how many of those it holds open.
    inner: list["Stage"] = field(default_factory=list)
    cycle: int = 1
    #: Of `distribute`: what its actors run, which takes none of this machine's time.
    remote: dict[tuple[int, str], "Stage"] = field(default_factory=dict)
    #: Even with a ring, its input is pulled by whoever pulls from it.
    pulls_on_caller: bool = False

    wall: float = 0
    cpu: float = 0
    #: The part of `cpu` for which it held the GIL.
    gil: float = 0
    rows: int = 0
    row_bytes: float = 0
    #: The rows of a whole epoch, if one was seen to end.
    length: int | None = None
    most_held: int = 0
    #: These three are 0 without a ring.
    width: int = 0
    depth: int = 0
    chunk_rows: int = 0

    @property
    def is_python(self) -> bool:
        return any(info.execution is Execution.PYTHON for info in self.infos)

    @property
    def processes(self) -> int:
        return max((info.processes for info in self.infos), default=0)

    @property
    def node(self) -> Any:
        return self.infos[-1].node if self.infos else None

    def walk(self) -> Iterator["Stage"]:
        """Sources first."""
        for stage in self.inputs + self.inner:
            yield from stage.walk()
        yield self


@dataclass(eq=False)
class DatasetTiming:
    """One dataset's times, as its consumer saw them."""

    last: Stage
    #: The consumer's work between elements, and ours in `next` outside every stage.
    step: Stage
    overhead: Stage
    cores: int
    #: `Options.threads`.
    thread_limit: int | None
    passes: int = 0
    steps: int = 0
    waited: float = 0
    #: The part of `waited` that was for the first element of each epoch.
    starting: float = 0
    away: float = 0

    @property
    def seconds(self) -> float:
        return self.waited + self.away

    @property
    def stalled(self) -> float:
        """The part of `waited` that came once an epoch was under way."""
        return self.waited - self.starting


@dataclass
class Measurements:
    seconds: float
    timings: list[DatasetTiming]
    #: Rows of (began, ended, thread, name's number), in nanoseconds from the profile's start.
    spans: NDArray[np.int64]
    #: For each number: what it is called, and its place from the source to the training loop.
    names: list[tuple[str, int]]
    #: There were more spans than a timeline holds.
    is_cut_short: bool
