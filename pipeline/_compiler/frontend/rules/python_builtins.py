"""The built-in functions, such as `int` and `len`, that overloading cannot trace."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import ITEM_KINDS, Kind, Tracer, dtype_of, kind_of, rule, value_of, wrap
from . import aggregates, weak
from .arithmetic import truth_of
from .integers import size_of
from .loops import FLOAT64, cast, require_numbers, select


def one_number(operand: Any) -> Value:
    value = value_of(operand)
    require_numbers(value.dtype)
    if value.shape:
        raise Untraceable("an array used as one number")
    return value


rule(int)(lambda operand: wrap(weak.as_int(one_number(operand)), Kind.WEAK))
rule(float)(lambda operand: wrap(cast(one_number(operand), FLOAT64), Kind.WEAK))
rule(bool)(
    lambda operand: (
        wrap(truth_of(operand), Kind.WEAK) if isinstance(operand, Tracer) else bool(operand)
    )
)


@rule(len)
def _length(operand: Any) -> Any:
    if not isinstance(operand, Tracer):
        return len(operand)
    value = value_of(operand)
    if not value.shape:
        raise TypeError("len() of unsized object")
    return wrap(size_of(value, 0), Kind.WEAK)


def real_type(operand: Tracer) -> type:
    """The type that the value has in plain Python."""
    kind, dtype = kind_of(operand), operand._traced_storage.value.dtype
    if kind is Kind.WEAK:
        return {"b": bool, "i": int, "f": float}[dtype.kind]
    if kind in ITEM_KINDS:
        return list
    return {Kind.ARRAY: np.ndarray, Kind.STRING: bytes, Kind.STR: str}.get(kind, dtype.type)


def python_number(scalar: Any) -> Any:
    """`scalar.item()`, for a NumPy scalar or a Python number, traced or real."""
    return scalar if kind_of(scalar) is Kind.WEAK else scalar.item()


def _sum(items: Any, /, start: Any = 0) -> Any:
    items = list(items)
    floats = (x for x in (start, *items) if isinstance(x, Tracer) and dtype_of(x) == FLOAT64)
    if aggregates.COMPENSATES and any(real_type(item) is float for item in floats):
        if type(start) is int and {(kind_of(x), dtype_of(x)) for x in items} == {
            (Kind.WEAK, FLOAT64)
        }:
            return aggregates.total(items, start)
        raise Untraceable("`sum` of Python floats among other numbers; make them all floats")
    return sum(items, start)


def _is_number(operand: object) -> bool:
    if isinstance(operand, Tracer):
        return operand._traced_kind in (Kind.WEAK, Kind.SCALAR)
    return type(operand) in (bool, int, float) or isinstance(operand, np.number | np.bool_)


def _better(beats: Callable[[Any, Any], Any], best: Any, other: Any) -> Any:
    """One step of `min` or `max`. For numbers of one dtype, it does not fork the trace."""
    wins = beats(other, best)
    alike = _is_number(best) and _is_number(other) and dtype_of(best) == dtype_of(other)
    if not alike or not isinstance(wins, Tracer):
        return other if wins else best
    chosen, flags = value_of(wins), [weak.weak_if(other), weak.weak_if(best)]
    value = select(chosen, weak.weak_value(other), weak.weak_value(best))
    return weak.either(value, flags[0] if flags[0] == flags[1] else select(chosen, *flags))


def _extreme(builtin: Any, beats: Callable[[Any, Any], Any], /, *args: Any, **kwargs: Any) -> Any:
    items = None if kwargs or not args else list(args[0] if len(args) == 1 else args)
    return reduce(partial(_better, beats), items) if items else builtin(*args, **kwargs)


#: These use their arguments only through operators and iteration, so they may be given proxies.
OVER_ITEMS: dict[object, Callable[..., Any]] = {
    sum: _sum,
    min: partial(_extreme, min, operator.lt),
    max: partial(_extreme, max, operator.gt),
}
