from collections.abc import Callable
from typing import Any

from .iterator import Iterator
from .run import Run

class Batch(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        size: int,
        drop_remainder: bool,
        stack: Callable[[list[Any], Callable[[int], str]], Any],
    ) -> None: ...
