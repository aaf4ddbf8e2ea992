from typing import final

from ..core.iterator import Iterator
from ..core.run import Run

ENDLESS_EPOCHS: int

@final
class Repeat(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, count: int) -> None: ...
