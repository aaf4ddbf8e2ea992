from collections.abc import Callable
from typing import Any, final

from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run

MOST_PACKED_KEYS: int

@final
class Pack(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        plans: LayoutPlans,
        splits: bool,
        reorders: bool,
        one_at_a_time: bool,
        unify: Callable[[list[Any]], list[Any] | None],
    ) -> None: ...
