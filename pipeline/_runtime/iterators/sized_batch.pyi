from typing import final

from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run
from ..core.stacker import Stacker

@final
class SizedBatch(Iterator):
    stacker: Stacker
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        stacker: Stacker,
        strip: LayoutPlans,
        budget: float,
        one_at_a_time: bool,
    ) -> None: ...
