from typing import Self, final

@final
class TuningHistory:
    parallelism: int
    depth: int
    def __init__(self, pull_waits: bool = False) -> None: ...

@final
class TuningBounds:
    parallelism: int
    history: TuningHistory
    def __init__(
        self,
        history: TuningHistory,
        *,
        parallelism: tuple[int, int, int] = ...,
        depth: tuple[int, int] = ...,
        slots_per_worker: int = 0,
        cores: int = 1,
        is_python: bool = False,
    ) -> None: ...

@final
class ConcurrencyLimiter:
    def __new__(cls, bounds: TuningBounds) -> Self: ...

@final
class Tuner:
    parallelism: int
    depth: int
    def __init__(self, bounds: TuningBounds) -> None: ...
    def tune(self, **window: int) -> None: ...
