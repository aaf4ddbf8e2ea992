from .ahead import ReadAhead
from .files import FileReader
from .iterator import Iterator
from .run import Run
from .structure import Layout
from .tuning import Freedom

class Blocks(FileReader):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        names: Layout,
        opener: object,
        counts_lines: bool,
        looks_ahead: bool,
        cut: object,
    ) -> None: ...

class Parse(ReadAhead):
    def __init__(
        self, run: Run, label: str, input: Blocks, is_native: bool, freedom: Freedom, layout: Layout
    ) -> None: ...
