from collections.abc import Callable
from typing import Any, final

import numpy as np

from .callback import Callback

@final
class Placeholder:
    index: int
    kind: type
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    order: int
    def __init__(
        self,
        index: int,
        kind: type,
        dtype: np.dtype[Any],
        shape: tuple[int | None, ...],
        order: int = 1,
    ) -> None: ...

@final
class RowCallback(Callback):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any
    def __init__(
        self,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        result: Any,
    ) -> None: ...

def exception_check_address() -> int: ...
