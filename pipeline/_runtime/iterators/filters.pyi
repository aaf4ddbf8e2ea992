from collections.abc import Callable
from typing import final

from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run

@final
class TakeWhile(Iterator):
    def __init__(
        self, run: Run, label: str, input: Iterator, strip: LayoutPlans, one_at_a_time: bool
    ) -> None: ...

@final
class Unique(Iterator): ...

@final
class IgnoreErrors(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        report: Callable[[BaseException, int], None],
        report_no_element: Callable[[], None],
    ) -> None: ...
