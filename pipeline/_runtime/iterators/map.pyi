from collections.abc import Callable
from typing import final

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.transform import Transform
from ..core.tuning import TuningBounds
from .prefetch import Prefetch

@final
class Map(Prefetch):
    transform: Transform
    native_puller: int
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        transform: Transform,
        *,
        native_puller: int,
        native: TuningBounds,
        python: TuningBounds | None,
        lockstep: bool,
        may_merge: bool,
    ) -> None: ...
    def write_into_batches(self, batch_size: int) -> None: ...
    def watch(self, on_slow: Callable[[float], None], seconds: float) -> None: ...
