import numpy as np
from numpy.typing import NDArray

class Buffer:
    mapping: tuple[int, int]
    is_pinned: bool
    def __buffer__(self, flags: int, /) -> memoryview: ...

def pooled_bytes(size: int, may_be_pinned: bool = False) -> NDArray[np.uint8]: ...
