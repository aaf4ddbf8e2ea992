from collections.abc import Callable
from typing import Any, final

from .layout_plans import LayoutPlans
from .run import Run

@final
class Stacker:
    is_native: bool
    pads: bool
    def __init__(
        self,
        run: Run,
        label: str,
        in_python: Callable[..., Any],
        padding: LayoutPlans | None = None,
        *,
        is_native: bool = True,
    ) -> None: ...
