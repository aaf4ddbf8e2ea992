from typing import final

from ..core.iterator import Iterator
from ..core.run import Run

KEEP: int
DROP: int
PAD: int

class _Counting(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...

@final
class Take(_Counting): ...

@final
class Skip(_Counting): ...

@final
class AssertCardinality(_Counting):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...

@final
class Shard(_Counting):
    def __init__(
        self, run: Run, label: str, input: Iterator, count: int, index: int, remainder: int
    ) -> None: ...
