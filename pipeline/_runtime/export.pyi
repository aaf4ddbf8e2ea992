import numpy as np
from numpy.typing import NDArray

class Buffer:
    mapping: tuple[int, int]
    is_pinned: bool
    def __buffer__(self, flags: int, /) -> memoryview: ...

def pooled_bytes(size: int) -> NDArray[np.uint8]: ...
