from ..core.iterator import Iterator
from ..core.run import Run
from ..core.stacker import Stacker

class Window(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        stacker: Stacker,
        size: int,
        shift: int,
        stride: int,
        drop_remainder: bool,
        one_at_a_time: bool,
    ) -> None: ...
