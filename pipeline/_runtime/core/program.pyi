from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from .callback import Callback
from .structure import Layout
from .writer import Constant

CALL: int
BRANCH: int
RETURN: int
RAISE: int
DROP: int
FREE: int
SWITCH: int
LOOP_OPCODES: dict[str, int]
YIELD: int
HAS_START: int
HAS_STOP: int
HAS_STEP: int
INTEGER: int
NEW_AXIS: int
MOST_OPERANDS: int
ITEM_SIZE: int

@final
class RowIndex:
    size: int
    hits: int
    def limit(self, size: int) -> None: ...

@final
class Program:
    address: int
    callbacks: list[Callback]
    def __init__(
        self,
        code: NDArray[np.int64],
        registers: int,
        constants: list[Constant],
        input_layout: Layout,
        input_shapes: list[list[int]],
        output_layout: Layout,
        pointed_at: object,
        row_index: RowIndex | None = None,
    ) -> None: ...
    def run_once(self, key: int, row_id: int) -> Any: ...

def kernel_address(name: str) -> int: ...
def bytes_address(text: bytes) -> int: ...
def ufunc_loop(ufunc: np.ufunc, index: int) -> tuple[int, int]: ...
def cast_loop(source: np.dtype[Any], target: np.dtype[Any]) -> int: ...
def select_loop(dtype: np.dtype[Any]) -> int: ...
def arithmetic_loop(
    first: int, second: int, *, from_bytes: bool = False, to_bytes: bool = False
) -> int: ...
def named_loop(name: str) -> int: ...
def ordering_functions(dtype: np.dtype[Any]) -> dict[str, int]: ...
