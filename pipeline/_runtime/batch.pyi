from .iterator import Iterator
from .run import Run
from .stacker import Stacker

class Batch(Iterator):
    stacker: Stacker
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        size: int,
        drop_remainder: bool,
        stacker: Stacker,
    ) -> None: ...
