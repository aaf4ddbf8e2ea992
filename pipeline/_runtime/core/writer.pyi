from typing import Any

from numpy.typing import NDArray

class Constant:
    array: NDArray[Any]
    def __init__(self, array: NDArray[Any]) -> None: ...

def settle(element: object) -> Any: ...
