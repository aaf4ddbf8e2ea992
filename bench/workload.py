"""What a workload is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

OURS = "pipeline"

#: Given the workload's data folder, builds a loader. Each call of the result is one pass.
Builder = Callable[[Path], Any]


@dataclass(frozen=True)
class Entrant:
    name: str
    #: It runs under the first Python that can import this.
    needs: str
    build: Builder
    #: Of the elements, for a peer too slow to be given them all.
    share: float


@dataclass
class Workload:
    name: str
    #: Writes the data into a folder. It is given the folder of photos, if there is one.
    prepare: Callable[[Path, Path | None], None]
    #: How far a peer's mean and deviation may be from ours, as a share of our deviation.
    tolerance: float = 0.1
    shapes_vary: bool = False
    #: Its entrants time experiments of their own. They return the "seconds" that each took, and
    #: ours the "limits" too: the least that each could take.
    times_itself: bool = False
    needs_gpu: bool = False
    #: Its entrants' processes share memory, so each page is counted once, in a pass of its own.
    has_workers: bool = False
    #: For the sweep: builds our dataset, if no entrant does; and the step after each element.
    dataset: Callable[[], Any] | None = None
    step: Callable[[], object] | None = None
    entrants: dict[str, Entrant] = field(default_factory=dict)

    def entrant(
        self, name: str, needs: str = "pipeline", share: float = 1
    ) -> Callable[[Builder], Builder]:
        """Names that start with "pipeline" are ours. The rest are peers."""

        def register(build: Builder) -> Builder:
            self.entrants[name] = Entrant(name, needs, build, share)
            return build

        return register
