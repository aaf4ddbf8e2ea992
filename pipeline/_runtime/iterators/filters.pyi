from collections.abc import Callable

from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run

class TakeWhile(Iterator):
    def __init__(
        self, run: Run, label: str, input: Iterator, strip: LayoutPlans, one_at_a_time: bool
    ) -> None: ...

class Unique(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator) -> None: ...

class IgnoreErrors(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        report: Callable[[BaseException, int], None],
        report_no_element: Callable[[], None],
    ) -> None: ...
