from typing import Any

from numpy.typing import NDArray

class Constant:
    array: NDArray[Any]
    opaque: bool
    def __init__(self, array: NDArray[Any], opaque: bool = False) -> None: ...

def settle(element: object) -> Any: ...
