from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

class Segment: ...

@final
class FailedSegment(Segment):
    def __init__(self, first: int, error: BaseException) -> None: ...

@final
class RecordSegment(Segment):
    def __init__(self, index: Any, first: int) -> None: ...
    def in_memory(self, data: bytes) -> Self: ...
    def in_file(self, path: bytes, size: int, modified: int, stays_open: bool) -> Self: ...

@final
class ColumnSegment(Segment):
    def __init__(
        self, first: int, columns: list[Any], rows: NDArray[np.int64], problems: dict[int, str]
    ) -> None: ...
