from collections.abc import Callable
from typing import Any, final

import numpy as np

from .callback import Callback

TARGET: object

@final
class Placeholder:
    index: int
    kind: type
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    order: int
    item: type | None
    def __init__(
        self,
        index: int,
        kind: type,
        dtype: np.dtype[Any],
        shape: tuple[int | None, ...],
        order: int = 1,
        item: type | None = None,
    ) -> None: ...

@final
class RowCallback(Callback):
    name: str
    result: Any
    target_dtype: np.dtype[Any] | None
    def __init__(
        self,
        function: Callable[..., Any],
        name: str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        result: Any,
        target_dtype: np.dtype[Any] | None,
    ) -> None: ...

def await_calls() -> None: ...
def call_on_copies(function: Callable[..., Any], *args: Any) -> Any: ...
def exception_check_address() -> int: ...
