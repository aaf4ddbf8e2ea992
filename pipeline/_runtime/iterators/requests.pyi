from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from ..core.run import Run
from ..core.stacker import Stacker
from ..core.transform import Transform
from ..core.tuning import TuningBounds
from .prefetch import Prefetch

PINNED_BATCHES: int
PINNED_BYTES: int

@final
class Requests(Prefetch):
    def __init__(
        self,
        run: Run,
        label: str,
        transform: Transform,
        stacker: Stacker,
        bounds: TuningBounds,
        capacity: int,
    ) -> None: ...
    def request(
        self,
        indices: NDArray[np.int64],
        first_id: int,
        allocate: Callable[[int], NDArray[np.uint8] | None] | None = None,
    ) -> None: ...
