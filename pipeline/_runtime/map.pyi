from collections.abc import Callable

from .ahead import ReadAhead
from .iterator import Iterator
from .run import Run
from .transform import Transform
from .tuning import Freedom

class Map(ReadAhead):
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
        native: Freedom,
        python: Freedom | None,
        lockstep: bool,
        may_merge: bool,
    ) -> None: ...
    def write_into_batches(self, batch_size: int) -> None: ...
    def watch(self, on_slow: Callable[[float], None], seconds: float) -> None: ...
