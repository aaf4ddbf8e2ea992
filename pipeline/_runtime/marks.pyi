from collections.abc import Sequence
from typing import Any

from .run import Run

_Row = tuple[Any, bool, int, str | None, int]

class Mark:
    skip: int
    position: int | None
    numbers: list[int]
    inputs: list[Mark]
    rows: list[_Row]
    def __init__(
        self,
        run: Run,
        skip: int,
        position: int | None = None,
        numbers: Sequence[int] = (),
        inputs: Sequence[Mark] = (),
        rows: Sequence[_Row] = (),
    ) -> None: ...
