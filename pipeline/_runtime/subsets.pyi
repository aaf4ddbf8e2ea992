from .iterator import Iterator
from .run import Run

class Take(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...

class Skip(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...
