from typing import Any, final

from numpy.typing import NDArray

@final
class Constant:
    array: NDArray[Any]
    def __init__(self, array: NDArray[Any]) -> None: ...

def normalize_element(element: object) -> Any: ...
