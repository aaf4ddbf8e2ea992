from .iterator import Iterator
from .run import Run
from .stacker import Stacker
from .tuning import Freedom, Gate

ANYONE_PULLS: int
FEEDER_PULLS: int
CALLER_PULLS: int

class ReadAhead(Iterator):
    filled: int
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        puller: int,
        freedom: Freedom,
        row_limit: int = 0,
        gate: Gate | None = None,
    ) -> None: ...
    def take_over_stacking(self, stacker: Stacker) -> None: ...
    def feed_the_consumer(self) -> None: ...
