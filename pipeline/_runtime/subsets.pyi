from .iterator import Iterator
from .run import Run

class Take(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...

class Skip(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...

KEEP: int
DROP: int
PAD: int

class Shard(Iterator):
    def __init__(
        self, run: Run, label: str, input: Iterator, count: int, index: int, remainder: int
    ) -> None: ...

class Counted(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...
