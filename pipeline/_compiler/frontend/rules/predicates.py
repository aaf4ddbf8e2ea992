"""Questions about a value's type, which the trace can answer at once."""

from functools import partial
from typing import Any

import numpy as np

from ..state import Untraceable
from ..tracer import Tracer, contains_tracer, dtype_of, is_array, rank_of, rule, wrap
from .conversions import promotion_sample
from .integers import as_index
from .python_builtins import real_type
from .writes import may_share_memory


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


@rule(np.may_share_memory, np.shares_memory)
def _shares_memory(a: Any, b: Any, /) -> Any:
    arrays = [each for each in (a, b) if isinstance(each, Tracer) and is_array(each)]
    if len(arrays) == 2 and a is b:
        return a.size > 0
    are_frozen = [any(s.frozen_because for s in each._traced_storage.aliases) for each in arrays]
    if len(arrays) < 2 or may_share_memory(a, b) or any(are_frozen):
        raise Untraceable("asking whether arrays share memory, where that depends on their layout")
    return False


def _sample(operand: Any) -> Any:
    return promotion_sample(operand) if isinstance(operand, Tracer) else operand


rule(np.result_type)(lambda *operands: np.result_type(*map(_sample, operands)))
rule(np.can_cast)(lambda from_, to, casting="safe": np.can_cast(_sample(from_), to, casting))


def _of_constants(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if contains_tracer((*args, *kwargs.values())):
        raise Untraceable(f"`{function.__name__}` of a value that depends on the data")
    return function(*args, **kwargs)


@rule(np.min_scalar_type)
def _smallest_dtype(a: Any, /) -> Any:
    """For a traced integer, it forks the trace."""
    if not isinstance(a, Tracer):
        return _of_constants(np.min_scalar_type, a)
    if rank_of(a):
        return dtype_of(a)
    number = wrap(as_index(a))
    limits = (np.iinfo(f"{'i' if number < 0 else 'u'}{size}") for size in (1, 2, 4, 8))
    return next(each.dtype for each in limits if each.bits == 64 or each.min <= number <= each.max)


for _function in (np.isdtype, np.broadcast_shapes):
    rule(_function)(partial(_of_constants, _function))
