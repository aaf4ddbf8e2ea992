from typing import final

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.stacker import Stacker

@final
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
