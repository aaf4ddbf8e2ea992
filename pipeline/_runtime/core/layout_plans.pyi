from collections.abc import Callable, Sequence
from typing import final

from .run import Run
from .structure import Layout
from .writer import Constant

@final
class LayoutPlan:
    def __init__(
        self,
        layout: Layout | None = None,
        second: Layout | None = None,
        constants: Sequence[Constant] = (),
        numbers: Sequence[int] = (),
        refusal: BaseException | None = None,
    ) -> None: ...

@final
class LayoutPlans:
    def __init__(
        self,
        run: Run,
        derive: Callable[..., LayoutPlan],
        expected: Sequence[Layout] | None,
        count: int = 1,
    ) -> None: ...
