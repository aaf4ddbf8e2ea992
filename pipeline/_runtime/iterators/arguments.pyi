from ..core.iterator import Iterator
from ..core.run import Run
from ..core.structure import Layout

class ArgumentSlices(Iterator):
    def __init__(self, run: Run, label: str, first_argument: int, layout: Layout) -> None: ...

class ArgumentRange(Iterator):
    def __init__(self, run: Run, label: str, first_argument: int) -> None: ...
