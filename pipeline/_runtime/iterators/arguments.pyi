from typing import final

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.structure import Layout

class _ArgumentSource(Iterator):
    def __init__(self, run: Run, label: str, first_argument: int) -> None: ...

@final
class ArgumentSlices(_ArgumentSource):
    def __init__(self, run: Run, label: str, first_argument: int, layout: Layout) -> None: ...

@final
class ArgumentRange(_ArgumentSource): ...
