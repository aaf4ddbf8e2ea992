from ..core.iterator import Iterator
from ..core.run import Run
from ..core.structure import Layout

class FileReader(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        names: Layout,
        opener: object,
        counts_lines: bool,
        looks_ahead: bool,
    ) -> None: ...
