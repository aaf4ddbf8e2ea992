from typing import Any

import numpy as np
from numpy.typing import NDArray

def now() -> int: ...

class Timeline:
    def __init__(self, limit: int) -> None: ...
    def close(self) -> NDArray[np.int64]: ...

class StageCounters:
    opening: StageCounters | None
    def __init__(
        self, timeline: Timeline, number: int, opening: StageCounters | None = None
    ) -> None: ...
    def totals(self) -> dict[str, Any]: ...

class Consumer:
    step: StageCounters
    overhead: StageCounters
    steps: int
    waited: int
    away: int
    starting: int
    def __init__(self, step: StageCounters, overhead: StageCounters) -> None: ...

def probe_the_gil(seconds: float, all_counters: tuple[StageCounters, ...]) -> None: ...
