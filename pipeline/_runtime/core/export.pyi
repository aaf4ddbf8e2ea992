from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class Buffer:
    mapping: tuple[int, int]
    is_pinned: bool
    allocation: NDArray[np.uint8] | None

def pooled_bytes(size: int, may_be_pinned: bool = False) -> NDArray[np.uint8]: ...
