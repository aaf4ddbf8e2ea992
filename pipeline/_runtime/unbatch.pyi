from collections.abc import Callable
from typing import Any

from .iterator import Iterator
from .run import Run

class Unbatch(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        split: Callable[[Any], list[Any]],
        one_at_a_time: bool,
    ) -> None: ...
