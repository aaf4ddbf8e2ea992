import builtins
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

READ_ONLY: int
STRIDED: int
REVERSED: int

def layout_of(array: NDArray[Any]) -> int: ...

class Pattern: ...

@final
class Leaf(Pattern):
    kind: Any
    type: builtins.type
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    layout: int
    def __init__(
        self,
        kind: Any,
        type: builtins.type,
        dtype: np.dtype[Any],
        shape: tuple[int | None, ...] = (),
        layout: int = 0,
    ) -> None: ...

@final
class Container(Pattern):
    type: builtins.type
    keys: tuple[Any, ...] | None
    parts: tuple[Pattern, ...]
    def __init__(
        self, type: builtins.type, keys: tuple[Any, ...] | None, parts: tuple[Pattern, ...]
    ) -> None: ...

@final
class Same(Pattern):
    value: Any
    def __init__(self, value: Any) -> None: ...

def match(
    patterns: tuple[Pattern, ...],
    values: tuple[Any, ...],
    mutable: tuple[int, ...],
    captured: frozenset[int],
) -> tuple[list[Any], list[Any]] | None: ...
