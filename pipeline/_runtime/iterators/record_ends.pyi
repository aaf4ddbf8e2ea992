from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from .records import Framing

@final
class RecordEnds:
    problem: str | None
    newline: str
    def __init__(self, framing: Framing, stream: Any) -> None: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[NDArray[np.int64], NDArray[np.bool_]]: ...
