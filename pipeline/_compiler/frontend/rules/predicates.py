"""Questions about a value's type, which the trace can answer at once."""

from functools import partial
from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import Tracer, contains_tracer, dtype_of, is_array, rank_of, rule
from .conversions import promotion_sample
from .python_builtins import real_type


@rule(np.isscalar)
def _is_scalar(element: Any) -> bool:
    return (
        real_type(element) not in (np.ndarray, list)
        if isinstance(element, Tracer)
        else np.isscalar(element)
    )


@rule(np.iterable)
def _is_iterable(y: Any) -> bool:
    if not isinstance(y, Tracer):
        return np.iterable(y)
    return rank_of(y) > 0 if is_array(y) else issubclass(real_type(y), bytes | str | list)


rule(np.iscomplexobj)(lambda x: dtype_of(x).kind == "c")
rule(np.isrealobj)(lambda x: dtype_of(x).kind != "c")


def _sample(operand: Any) -> Any:
    return promotion_sample(operand) if isinstance(operand, Tracer) else operand


rule(np.result_type)(lambda *operands: np.result_type(*map(_sample, operands)))
rule(np.can_cast)(lambda from_, to, casting="safe": np.can_cast(_sample(from_), to, casting))


def _of_constants(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if contains_tracer((*args, *kwargs.values())):
        raise Untraceable(f"`{function.__name__}` of a value that depends on the data")
    return function(*args, **kwargs)


for _function in (np.isdtype, np.min_scalar_type, np.broadcast_shapes):
    rule(_function)(partial(_of_constants, _function))
