from ..core.iterator import Iterator
from ..core.run import Run
from ..core.stacker import Stacker
from ..core.tuning import ConcurrencyLimiter, TuningBounds

ANYONE_PULLS: int
FEEDER_PULLS: int
CALLER_PULLS: int

class Prefetch(Iterator):
    filled: int
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        puller: int,
        bounds: TuningBounds,
        row_limit: int = 0,
        limiter: ConcurrencyLimiter | None = None,
    ) -> None: ...
    def stack_in_parallel(self, stacker: Stacker) -> None: ...
    def mark_as_last(self) -> None: ...
