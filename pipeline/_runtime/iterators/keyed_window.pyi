from typing import final

from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run
from ..core.stacker import Stacker
from .window import Window

@final
class KeyedWindow(Window):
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
        strip: LayoutPlans,
    ) -> None: ...
