from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

def now() -> int: ...

@final
class Timeline:
    def __new__(cls, limit: int) -> Self: ...
    def close(self) -> NDArray[np.int64]: ...

@final
class StageCounters:
    opening: StageCounters | None
    def __new__(
        cls, timeline: Timeline, number: int, opening: StageCounters | None = None
    ) -> Self: ...
    def totals(self) -> dict[str, Any]: ...

@final
class Consumer:
    step: StageCounters
    overhead: StageCounters
    steps: int
    waited: int
    away: int
    starting: int
    def __new__(cls, step: StageCounters, overhead: StageCounters) -> Self: ...

def probe_the_gil(seconds: float, all_counters: tuple[StageCounters, ...]) -> None: ...
