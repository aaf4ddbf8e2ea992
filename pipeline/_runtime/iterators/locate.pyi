from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.segments import Segment

@final
class Locate(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        starts: NDArray[np.int64],
        load: Callable[[list[int]], list[Segment]],
        keeps: bool,
        tags: NDArray[np.uint64] | None,
        selection: NDArray[np.int64] | None,
    ) -> None: ...
