from ..core.iterator import Iterator
from ..core.run import Run

KEEP: int
DROP: int
PAD: int

class _Counting(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...

class Take(_Counting): ...
class Skip(_Counting): ...
class AssertCardinality(_Counting): ...

class Shard(_Counting):
    def __init__(
        self, run: Run, label: str, input: Iterator, count: int, index: int, remainder: int
    ) -> None: ...
