from threading import Semaphore

from .iterator import Iterator
from .run import Run
from .stacker import Stacker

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
        depth: int,
        row_limit: int = 0,
        permit: Semaphore | None = None,
    ) -> None: ...
    def take_over_stacking(self, stacker: Stacker, width: int) -> None: ...
