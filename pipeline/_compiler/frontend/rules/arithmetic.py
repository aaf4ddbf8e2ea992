"""Operators and ufuncs, under NumPy's rules for dtypes."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ...._types.spec import DType
from ...ir import Value
from ..state import Untraceable, this_path
from ..tracer import (
    RULES,
    Family,
    Kind,
    Tracer,
    apply_rule,
    dtype_of,
    family_of,
    in_own_order,
    is_array,
    kind_of,
    lists_as_arrays,
    rank_of,
    rule,
    value_of,
    wrap,
)
from . import weak
from .bounds import known_for_any_draw, known_order
from .conversions import as_mask, only_value
from .integers import sizes_of
from .lists import repeated
from .loops import (
    BOOL,
    FLOAT64,
    INT64,
    cast,
    compute,
    require,
    require_numbers,
    run_named,
    run_ufunc,
    select,
)
from .reductions import all_of
from .strides import require_usual_rounding
from .strings import compare_strings, holds_strings, is_str, length_of_string, refuse_str
from .times import ufunc_on_times
from .views import broadcast_to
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
_CASTINGS = ("no", "safe", "same_kind", "unsafe")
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
#: On int64 and float64 scalars, these give what they give on Python's numbers.
_SAME_AS_PYTHON = {
    *(np.add, np.subtract, np.multiply, np.true_divide, np.floor_divide, np.remainder),
    *_COMPARISONS.values(),
}
#: NumPy's power loop has a shortcut for each of these as a scalar, which may round in another way.
_SPECIAL_EXPONENTS = [-1, 0.5, 1, 2]


def _is_weak(operand: object) -> bool:
    if type(operand) is complex:
        return True
    return kind_of(operand) is Kind.WEAK and (
        type(operand) in (int, float) or dtype_of(operand) != BOOL
    )


def _python_type(operand: Any) -> type:
    if isinstance(operand, Tracer):
        return float if dtype_of(operand).kind == "f" else int
    return type(operand)


def _widened(dtype: Any, operands: Any) -> Any:
    if isinstance(dtype, type) or dtype.kind not in "iu" or dtype == np.uint64:
        return dtype
    limits = np.iinfo(dtype)
    fits = any(type(x) is int and limits.min <= x <= limits.max for x in operands)
    return dtype if fits else INT64


def _resolve_dtypes(
    ufunc: np.ufunc, operands: Any, dtype: Any = None, out: DType | None = None, **fixed: Any
) -> tuple[list[Value], tuple[DType, ...]]:
    """The operands, converted to the dtypes of the loop that NumPy would choose."""
    weak_ones = [_is_weak(operand) for operand in operands]
    if all(weak_ones):
        weak_ones = [False] * len(operands)
    values: list[Any] = [None if adapts else value_of(x) for x, adapts in zip(operands, weak_ones)]
    given = [_python_type(x) if v is None else v.dtype for x, v in zip(operands, values)]
    require_numbers(*(value.dtype for value in values if value is not None), or_complex=True)
    if dtype is not None:
        fixed["signature"] = (*[None] * ufunc.nin, *[np.dtype(dtype)] * ufunc.nout)
    if ufunc in _COMPARISONS.values() and dtype is None and any(own is int for own in given):
        # A comparison takes a Python int that the other side could not hold.
        given = [_widened(own, operands) for own in given]
    dtypes = ufunc.resolve_dtypes((*given, *[out] * ufunc.nout), **fixed)
    values = [
        weak.convert(operand, own) if value is None else cast(value, own)
        for operand, value, own in zip(operands, values, dtypes)
    ]
    return values, dtypes


def _shortcuts(base: Value) -> list[float]:
    """The special exponents for which the shortcut may give other bits than the loop."""
    if base.shape or (known := base.array) is None:
        return _SPECIAL_EXPONENTS
    with np.errstate(all="ignore"):
        bases = np.full(64, known)
        return [
            special
            for special in _SPECIAL_EXPONENTS
            if np.power(bases, known.dtype.type(special)).tobytes()
            != np.power(known, np.full(64, special, known.dtype)).tobytes()
        ]


def _checked_power(base: Value, exponent: Value, dtypes: tuple[DType, ...]) -> Value:
    if exponent.dtype.kind == "i":
        # The loop itself would raise, even for a row that is no longer wanted.
        allowed = compute(np.greater_equal, exponent, 0)
        exponent = require(compute(np.maximum, exponent, 0), all_of(allowed))
    may_vary = exponent.dtype.kind == "f" and (exponent.array is None or exponent.shape)
    if not may_vary or not (specials := _shortcuts(base)):
        return run_ufunc(np.power, [base, exponent], dtypes)
    if exponent.shape and specials == _SPECIAL_EXPONENTS and exponent.dtype.char in "fd":
        is_usual = run_named(f"usual_exponent_{exponent.dtype}", [exponent], BOOL)
    else:
        others = (compute(np.not_equal, exponent, special) for special in specials)
        is_usual = reduce(partial(compute, np.logical_and), others)
    if exponent.shape:  # which the power has just brought into the cache
        return require(run_ufunc(np.power, [base, exponent], dtypes), all_of(is_usual))
    return run_ufunc(np.power, [base, require(exponent, is_usual)], dtypes)


def _remainder(values: list[Value], dtypes: tuple[DType, ...]) -> Value:
    """NumPy divides integers by one number in vectors, but takes each remainder by itself."""
    x, divisor = values
    if dtypes[-1].kind not in "iu" or not x.shape or divisor.shape or not divisor.constant_int():
        return run_ufunc(np.remainder, values, dtypes)
    quotient = run_ufunc(np.floor_divide, values, dtypes)
    return compute(np.subtract, x, compute(np.multiply, quotient, divisor))


def apply_ufunc(ufunc: np.ufunc, *operands: Any, **options: Any) -> Any:
    return in_own_order(partial(_apply_ufunc, ufunc), operands, options)


def _apply_ufunc(ufunc: np.ufunc, *operands: Any, **options: Any) -> Any:
    operands = lists_as_arrays(operands)
    if ufunc in RULES:
        return apply_rule(ufunc, *operands, **options)
    if len(operands) == ufunc.nin + 1 and "out" not in options:
        operands, options = operands[:-1], {**options, "out": operands[-1]}
    out, where = options.pop("out", None), options.pop("where", True)
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    unusual = options.keys() - {"dtype", "casting"} or (out is not None and ufunc.nout > 1)
    unusual = unusual or options.get("casting", "safe") not in _CASTINGS
    if unusual or ufunc.signature or len(operands) != ufunc.nin:
        raise Untraceable(f"`np.{ufunc.__name__}` has no native form for these arguments")
    if where is not True and out is None:
        raise Untraceable("`where=` without `out=`, which leaves values unset; pass `out`")
    if Family.TIME in map(family_of, operands) and not options and out is None:
        return ufunc_on_times(ufunc, operands)
    wanted = None if out is None else dtype_of(out)
    values, dtypes = _resolve_dtypes(ufunc, operands, out=wanted, **options)
    require_usual_rounding(ufunc, [*operands, out], dtypes)
    if ufunc is np.power:
        results = [_checked_power(values[0], values[1], dtypes)]
    elif ufunc is np.divmod:  # whose loop would run twice, and is the slower
        results = [run_ufunc(np.floor_divide, values, dtypes[:3]), _remainder(values, dtypes[:3])]
    elif ufunc is np.remainder:
        results = [_remainder(values, dtypes)]
    else:
        results = [run_ufunc(ufunc, values, dtypes, result) for result in range(ufunc.nout)]
    if out is not None:
        write_where(out, results[0], where)
        return out
    return wrap(results[0]) if ufunc.nout == 1 else tuple(map(wrap, results))


def write_where(target: Any, value: Value, where: Any = True) -> None:
    """Casts and broadcasts `value` into the places of `target` that `where` selects."""
    old = value_of(target)
    value = cast(value, old.dtype)
    if where is not True:
        value = select(as_mask(where), value, old)
    if value.shape != old.shape:
        value = broadcast_to(value, sizes_of(old))
    overwrite(target, value)


@rule("ufunc.outer")
def _outer(ufunc: np.ufunc, left: Any, right: Any, /) -> Any:
    left, right = (wrap(value_of(operand), Kind.ARRAY) for operand in (left, right))
    return apply_ufunc(ufunc, left[(..., *[None] * rank_of(right))], right)


@rule("__array_ufunc__")
def _from_numpy(ufunc: np.ufunc, *operands: Any, **options: Any) -> Any:
    """A NumPy scalar's operators arrive here. Users' own calls of ufuncs never do."""
    if ufunc is np.power and not options:
        base, exponent = operands
        return _power(base[()] if type(base) is np.ndarray and not base.ndim else base, exponent)
    return apply_ufunc(ufunc, *operands, **options)


class _UfuncProbe(np.ndarray[Any, Any]):
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return ufunc


def _may_become_square(base: Any, exponent: Tracer) -> bool:
    """Whether NumPy may turn `base ** 2` into `square`, which keeps the base's dtype."""
    if kind_of(exponent) is Kind.WEAK:
        return True
    if kind_of(base) is not Kind.ARRAY or exponent.ndim or dtype_of(exponent).kind not in "iuf":
        return False
    two = dtype_of(exponent).type(2)  # NumPy 2.0 does so for its own scalars too
    return np.ones(1, dtype_of(base)).view(_UfuncProbe) ** two is not np.power


def _power(base: Any, exponent: Any) -> Any:
    if type(base) is complex:
        return apply_ufunc(np.power, base, exponent)
    if Kind.ARRAY not in (kind_of(base), kind_of(exponent)):
        values, dtypes = _resolve_dtypes(np.power, (base, exponent))
        if dtypes[-1].kind == "f":
            return wrap(weak.scalar_power(*values))
    elif kind_of(base) is Kind.ARRAY and not isinstance(exponent, Tracer):
        # `**` turns into square, sqrt or reciprocal, by rules that vary with NumPy's version.
        chosen: Any = np.ones(1, dtype_of(base)).view(_UfuncProbe) ** exponent
        if chosen is not np.power:
            return apply_ufunc(chosen, base)
        if dtype_of(base).kind in "iu" and type(exponent) is int and exponent in (3, 4):
            square = apply_ufunc(np.multiply, base, base)  # which wraps around as a power does
            return apply_ufunc(np.multiply, square, base if exponent == 3 else square)
    elif isinstance(exponent, Tracer) and _may_become_square(base, exponent):
        value = value_of(exponent)
        is_not_two = compute(np.not_equal, cast(value, FLOAT64), 2)
        exponent = wrap(require(value, is_not_two), kind_of(exponent))
    return apply_ufunc(np.power, base, exponent)


def _is_plain_number(operand: Any) -> bool:
    return not is_array(operand) and dtype_of(operand) in (INT64, FLOAT64)


def _is_sequence(operand: object) -> bool:
    is_real = isinstance(operand, list | tuple | range | str | bytes)
    return is_real or family_of(operand) in (Family.LIST, Family.TEXT)


def _holds_numbers(operand: Tracer) -> bool:
    return family_of(operand) in (None, Family.NUMBER) and not dtype_of(operand).hasobject


def _never_equal(numbers: Tracer, other: str | None, answer: bool) -> Any:
    """A comparison with a setting, such as `size == "auto"`."""
    if is_array(numbers):
        return np.full_like(numbers, answer, BOOL)[()]
    sample = 0 if kind_of(numbers) is Kind.WEAK else dtype_of(numbers).type()
    return sample != other if answer else sample == other


def _operate(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    if (known := known_order(ufunc, left, right)) is not None:
        return known
    is_ambiguous = weak.may_be_weak(left) or weak.may_be_weak(right)
    if (
        is_ambiguous
        and ufunc in _SAME_AS_PYTHON
        and _is_plain_number(left)
        and _is_plain_number(right)
    ):
        return weak.binary_maybe_weak(ufunc, left, right)
    if ufunc in (np.equal, np.not_equal):
        refuse_str(left, right)
        if (right is None or type(right) is str) and _holds_numbers(left):
            return _never_equal(left, right, ufunc is np.not_equal)
        if (is_str(left) and is_str(right)) or (holds_strings(left) and holds_strings(right)):
            return compare_strings(left, right, equal=ufunc is np.equal)
    kinds = (kind_of(left), kind_of(right))
    # A float64 is a Python float too, so a Python complex on its left computes with it.
    if (complex in (type(left), type(right)) and Kind.WEAK in kinds) or (
        type(left) is complex and kinds[1] is Kind.SCALAR and dtype_of(right) == FLOAT64
    ):
        raise Untraceable("a Python complex from the data; write `np.complex128(1j)` for `1j`")
    if any(map(_is_sequence, (left, right))) and not any(
        is_array(x) for x in (left, right) if isinstance(x, Tracer)
    ):
        sequence, count = (left, right) if _is_sequence(left) else (right, left)
        if ufunc is np.multiply and not isinstance(sequence, tuple | range):
            return repeated(sequence, count)
        raise Untraceable("this operator on a list or on text")
    if kinds == (Kind.WEAK, Kind.WEAK):
        return wrap(weak.binary(ufunc, weak.weak_value(left), weak.weak_value(right)), Kind.WEAK)
    return _power(left, right) if ufunc is np.power else apply_ufunc(ufunc, left, right)


def _reflected(ufunc: np.ufunc, right: Any, left: Any) -> Any:
    return _operate(ufunc, left, right)


def _in_place(ufunc: np.ufunc, target: Tracer, other: Any) -> Any:
    result = _operate(ufunc, target, other)
    if not is_array(target):
        return result
    if family_of(target) is Family.TIME and dtype_of(result) != dtype_of(target):
        raise Untraceable("an operator in place that changes the unit of a time")
    overwrite(target, value_of(result))
    return target


def _unary(ufunc: np.ufunc, operand: Tracer) -> Any:
    return (weak.unary if kind_of(operand) is Kind.WEAK else apply_ufunc)(ufunc, operand)


def _register(prefix: str, ufuncs: dict[str, np.ufunc], function: Callable[..., Any]) -> None:
    RULES.update({f"__{prefix}{name}__": partial(function, u) for name, u in ufuncs.items()})


_register("", _OPERATORS | _COMPARISONS, _operate)
_register("r", _OPERATORS, _reflected)
_register("i", _OPERATORS, _in_place)
_register("", _UNARY, _unary)
rule("__divmod__")(lambda left, right: (left // right, left % right))
rule("__rdivmod__")(lambda right, left: (left // right, left % right))


@rule("__bool__")
def _branch(operand: Tracer) -> bool:
    return this_path().decide(truth_of(operand))


def truth_of(operand: Tracer) -> Value:
    value = value_of(operand)
    if value.dtype.hasobject and not is_array(operand):
        return cast(length_of_string(value), BOOL)
    if set(value.shape) - {1, None}:
        raise Untraceable("the truth of an array")
    return known_for_any_draw(cast(only_value(value), BOOL))


@rule("__contains__")
def _contains(array: Tracer, item: Any) -> Any:
    if not is_array(array):
        raise Untraceable(f"`in` on a traced {kind_of(array).value}")
    return (array == item).any()
