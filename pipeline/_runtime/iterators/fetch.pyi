from collections.abc import Callable, Sequence
from typing import Any, final

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.structure import Layout
from ..core.tuning import TuningBounds
from .prefetch import Prefetch
from .records import Framing

class Fetch(Prefetch):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        bounds: TuningBounds,
        layout: Layout,
        fewest_rows: int,
    ) -> None: ...

@final
class FetchRecords(Fetch):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        bounds: TuningBounds,
        layout: Layout,
        fewest_rows: int,
        framing: Framing,
        parse: Callable[..., Any] | None,
    ) -> None: ...

@final
class FetchColumns(Fetch):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        bounds: TuningBounds,
        layout: Layout,
        fewest_rows: int,
        shapes: Sequence[Sequence[int | None] | None],
    ) -> None: ...
