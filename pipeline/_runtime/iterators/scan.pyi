from typing import Any, final

from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run
from ..core.transform import Transform

@final
class Scan(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        transform: Transform,
        initial: Any,
        join: LayoutPlans,
        part: LayoutPlans,
        one_at_a_time: bool,
    ) -> None: ...
