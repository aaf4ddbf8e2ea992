from typing import final

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.structure import Layout
from ..core.tuning import TuningBounds
from .files import FileReader
from .prefetch import Prefetch

@final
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

@final
class Parse(Prefetch):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Blocks,
        is_native: bool,
        bounds: TuningBounds,
        layout: Layout,
    ) -> None: ...
