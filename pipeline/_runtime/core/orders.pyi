from typing import final

import numpy as np
from numpy.typing import NDArray

from .draws import Seed

class Order: ...

@final
class Listed(Order): ...

@final
class Stride(Order):
    def __init__(self, first: int, stride: int) -> None: ...

@final
class Runs(Order):
    def __init__(self, first: int, stride: int, length: int, count: int, last: int) -> None: ...

@final
class Permutation(Order):
    def __init__(self, length: int, seed: Seed) -> None: ...

@final
class BlockPermutation(Order):
    def __init__(
        self, bounds: NDArray[np.int64], sizes: NDArray[np.int64], windows: int, seed: Seed
    ) -> None: ...
