from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from ..core.iterator import Iterator
from ..core.orders import Listed
from ..core.run import Run
from .multi_input import MultiInput

@final
class Dispatch(MultiInput):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Sequence[Iterator],
        starts: NDArray[np.int64],
        lists: list[Listed],
    ) -> None: ...
