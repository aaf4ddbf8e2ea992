"""Operators and ufuncs, under NumPy's rules for dtypes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..._compile.ir import Value
from ..._spec import DType
from ..state import Untraceable, current_path
from ..tracer import RULES, Kind, Tracer, dtype_of, kind_of, rule, value_of, wrap
from . import weak
from .loops import BOOL, FLOAT64, cast, compute, number, require, require_numbers, run_ufunc, select
from .writes import overwrite

_OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.true_divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
_COMPARISONS: dict[str, np.ufunc] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
_UNARY: dict[str, np.ufunc] = {
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
}
#: NumPy's power loop takes a shortcut for these, but only when they come as a scalar.
_SPECIAL_EXPONENTS = (-1, 0, 0.5, 1, 2)


def _is_weak(operand: object) -> bool:
    return kind_of(operand) is Kind.WEAK and (
        type(operand) in (int, float) or dtype_of(operand) != BOOL
    )


def _python_type(operand: Any) -> type:
    if isinstance(operand, Tracer):
        return float if dtype_of(operand).kind == "f" else int
    return type(operand)


def settle_dtypes(ufunc: np.ufunc, operands: Any) -> tuple[list[Value], tuple[DType, ...]]:
    """The operands, converted to the dtypes of the loop that NumPy would choose."""
    weak_ones = [_is_weak(operand) for operand in operands]
    if all(weak_ones):
        weak_ones = [False] * len(operands)
    values = [None if is_weak else value_of(x) for x, is_weak in zip(operands, weak_ones)]
    given = [_python_type(x) if v is None else v.form.dtype for x, v in zip(operands, values)]
    require_numbers(*(value.form.dtype for value in values if value is not None))
    dtypes = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    converted = [
        weak.convert(operand, dtype) if value is None else cast(value, dtype)
        for operand, value, dtype in zip(operands, values, dtypes)
    ]
    return converted, dtypes


def _checked_exponent(exponent: Value) -> Value:
    if exponent.form.shape:
        raise Untraceable("a power whose exponent is an array")
    if exponent.form.dtype.kind == "i":
        # The loop itself would raise, even for a row that is no longer wanted.
        allowed = compute(np.greater_equal, exponent, 0)
        return require(select(allowed, exponent, number(0, exponent.form.dtype)), allowed)
    if exponent.form.dtype.kind == "f" and exponent.array is None:
        for special in _SPECIAL_EXPONENTS:
            exponent = require(exponent, compute(np.not_equal, exponent, special))
    return exponent


def apply_ufunc(ufunc: np.ufunc, *operands: Any, **options: Any) -> Any:
    if ufunc in RULES:
        return RULES[ufunc](*operands, **options)
    if options or len(operands) != ufunc.nin:
        raise Untraceable(f"`np.{ufunc.__name__}` with `out`, `dtype` or `where`")
    if ufunc.nout != 1 or ufunc.signature:
        raise Untraceable(f"`np.{ufunc.__name__}` has no native form")
    values, dtypes = settle_dtypes(ufunc, operands)
    if ufunc is np.power:
        values[1] = _checked_exponent(values[1])
    return wrap(run_ufunc(ufunc, values, dtypes))


@rule("__array_ufunc__")
def _from_numpy(ufunc: np.ufunc, *operands: Any, **options: Any) -> Any:
    """A NumPy scalar's operators arrive here. Users' own calls of ufuncs never do."""
    if ufunc is np.power and not options:
        return _power(operands[0][()] if np.ndim(operands[0]) == 0 else operands[0], operands[1])
    return apply_ufunc(ufunc, *operands, **options)


class _Spy(np.ndarray[Any, Any]):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return ufunc


def _power(base: Any, exponent: Any) -> Any:
    if Kind.ARRAY not in (kind_of(base), kind_of(exponent)):
        values, dtypes = settle_dtypes(np.power, (base, exponent))
        if dtypes[-1].kind == "f":
            return wrap(weak.scalar_power(*values))
    elif kind_of(base) is Kind.ARRAY and not isinstance(exponent, Tracer):
        # `**` turns into square, sqrt or reciprocal, by rules that vary with NumPy's version.
        chosen: Any = np.ones(1, dtype_of(base)).view(_Spy) ** exponent
        if chosen is not np.power:
            return apply_ufunc(chosen, base)
    elif kind_of(exponent) is Kind.WEAK and isinstance(exponent, Tracer):
        value = value_of(exponent)
        exponent = wrap(require(value, compute(np.not_equal, cast(value, FLOAT64), 2)), Kind.WEAK)
    return apply_ufunc(np.power, base, exponent)


def _operate(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    kinds = (kind_of(left), kind_of(right))
    sequence = any(isinstance(operand, list | tuple | range) for operand in (left, right))
    if sequence and not any(
        kind_of(x) is Kind.ARRAY for x in (left, right) if isinstance(x, Tracer)
    ):
        raise Untraceable("an operator on a list and a traced number")
    if kinds == (Kind.WEAK, Kind.WEAK):
        return weak.binary(ufunc, left, right)
    return _power(left, right) if ufunc is np.power else apply_ufunc(ufunc, left, right)


def _reflected(ufunc: np.ufunc, right: Any, left: Any) -> Any:
    return _operate(ufunc, left, right)


def _in_place(ufunc: np.ufunc, target: Tracer, other: Any) -> Any:
    result = _operate(ufunc, target, other)
    if kind_of(target) is not Kind.ARRAY:
        return result
    value = value_of(result)
    if not np.can_cast(value.form.dtype, dtype_of(target), "same_kind"):
        raise TypeError(f"cannot cast the result of {ufunc.__name__} to {dtype_of(target)}")
    overwrite(target, value)
    return target


def _unary(ufunc: np.ufunc, operand: Tracer) -> Any:
    return (weak.unary if kind_of(operand) is Kind.WEAK else apply_ufunc)(ufunc, operand)


def _register(prefix: str, ufuncs: dict[str, np.ufunc], function: Callable[..., Any]) -> None:
    RULES.update({f"__{prefix}{name}__": partial(function, u) for name, u in ufuncs.items()})


_register("", _OPERATORS | _COMPARISONS, _operate)
_register("r", _OPERATORS, _reflected)
_register("i", _OPERATORS, _in_place)
_register("", _UNARY, _unary)


@rule("__bool__")
def _branch(operand: Tracer) -> bool:
    value = value_of(operand)
    path = current_path()
    if value.form.shape or path is None:
        raise Untraceable("the truth of an array")
    return bool(value.array) if value.array is not None else path.decide(cast(value, BOOL))
