from typing import Any

import numpy as np
from numpy.typing import NDArray

def now() -> int: ...

class Timeline:
    def __init__(self, limit: int) -> None: ...
    def close(self) -> NDArray[np.int64]: ...

class Account:
    opening: Account | None
    def __init__(self, timeline: Timeline, number: int, opening: Account | None = None) -> None: ...
    def totals(self) -> dict[str, Any]: ...

class Consumer:
    step: Account
    overhead: Account
    steps: int
    waited: int
    away: int
    starting: int
    def __init__(self, step: Account, overhead: Account) -> None: ...

def probe_the_gil(seconds: float, accounts: tuple[Account, ...]) -> None: ...
