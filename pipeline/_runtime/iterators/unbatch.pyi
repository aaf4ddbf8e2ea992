from collections.abc import Callable
from typing import Any, final

from ..core.iterator import Iterator
from ..core.run import Run

@final
class Unbatch(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        split: Callable[[Any], list[Any]],
        one_at_a_time: bool,
    ) -> None: ...
