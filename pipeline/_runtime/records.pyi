from .iterator import Iterator
from .run import Run
from .structure import Layout

class Records(Iterator):
    def __init__(
        self, run: Run, label: str, filenames: Iterator, layout: Layout, longest: int
    ) -> None: ...
