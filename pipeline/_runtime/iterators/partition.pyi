from typing import Any, final

from ..core.iterator import Iterator
from ..core.iterator_state import IteratorState
from ..core.run import Run

@final
class Partition(Iterator):
    given: int
    def __init__(self, run: Run, label: str, input: Iterator, continues: bool) -> None: ...
    def choose(self, start: IteratorState, count: int) -> None: ...

@final
class Serializer:
    rows: int
    size: int
    errors: int
    has_ended: bool
    def __init__(self, run: Run, root: Iterator) -> None: ...
    def begin(self, number: int, skipped: int) -> None: ...
    def close(self) -> None: ...
    def piece(self, most_rows: int, most_bytes: int) -> list[Any]: ...
