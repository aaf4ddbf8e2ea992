"""What the decoders of sound and video share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._compiler.frontend.rules.pure_calls import array_result, pure_call
from .._compiler.frontend.state import tracing_path
from .._compiler.frontend.tracer import contains_tracer

MAX_SECONDS = 6 * 3600
#: A larger result is refused before it is decoded.
MOST_BYTES = 1 << 32


def measured(
    function: Callable[..., Any], name: str, args: Sequence[Any], count: int, dtype: Any = np.int64
) -> list[Any]:
    """The `count` numbers in the array that `function(*args)` returns."""
    if not contains_tracer(args):
        with tracing_path(None):
            return list(function(*args))
    numbers = pure_call(function, name, args, {}, result=array_result(np.dtype(dtype), (count,)))
    return [numbers[at] for at in range(count)]
