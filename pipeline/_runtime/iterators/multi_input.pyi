from collections.abc import Iterable

from ..core.iterator import Iterator
from ..core.run import Run

class MultiInput(Iterator):
    def __init__(self, run: Run, label: str, inputs: Iterable[Iterator]) -> None: ...
