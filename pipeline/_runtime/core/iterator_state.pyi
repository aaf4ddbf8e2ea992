from collections.abc import Sequence
from typing import Any, NamedTuple, final

from numpy.typing import NDArray

from .run import Run
from .structure import Layout

_Row = tuple[Any, bool, int, str | None, int]

class Block(NamedTuple):
    tags: NDArray[Any]
    error: BaseException | None
    layout: Layout
    columns: list[tuple[NDArray[Any], list[bytes] | None]]

@final
class IteratorState:
    skip: int
    position: int | None
    numbers: list[int]
    inputs: list[IteratorState]
    file: int
    held: list[Block]
    def source_name_of(self, origin: int) -> str | None: ...
    def __init__(
        self,
        run: Run,
        skip: int,
        position: int | None = None,
        numbers: Sequence[int] = (),
        inputs: Sequence[IteratorState] = (),
        rows: Sequence[_Row] = (),
    ) -> None: ...
