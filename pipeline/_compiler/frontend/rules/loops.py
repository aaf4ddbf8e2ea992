"""Elementwise nodes on values whose dtypes are already resolved."""

from collections.abc import Sequence
from functools import cache
from itertools import zip_longest
from typing import Any

import numpy as np

from ...._runtime.core import leaves, program
from ...._types.spec import DType, Shape
from ... import ir
from ...ir import Op, Value
from ...ir.ops import ELEMENTWISE, Loop, same_type
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import RULES, Kind, value_of, wrap

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
COMPLEX_DTYPES = (np.dtype(np.complex64), np.dtype(np.complex128))
CLIP: np.ufunc = np._core.umath.clip  # type: ignore[attr-defined]
_BASIC_ARITHMETIC = (np.add, np.subtract, np.multiply, np.true_divide)
_REQUIRE = Op("require", same_type, is_view=True)
_REQUIRE_WITHIN = Op("require_within", same_type, ("low", "high"), is_view=True)
#: These give their first input, or leave the row to Python.
CHECKS = (_REQUIRE, _REQUIRE_WITHIN)


def check_broadcast(shapes: Sequence[Shape]) -> None:
    if len(distinct := set(shapes) - {()}) > 1:
        for sizes in zip_longest(*map(reversed, distinct)):
            if len(set(sizes) - {1, None}) > 1:
                raise ValueError(f"shapes {' and '.join(map(str, shapes))} do not broadcast")


def require_numbers(*dtypes: DType, or_complex: bool = False) -> None:
    for dtype in dtypes:
        if or_complex and dtype in COMPLEX_DTYPES:
            continue
        if dtype.hasobject:
            raise Untraceable("computing on strings; use `pipeline.strings`, as `join` for `+`")
        if leaves.kind_of(dtype) >= leaves.RAW:
            advice = "; use `.astype(np.int64)` first" if dtype.kind in "mM" else ""
            raise Untraceable(f"computing on {dtype}{advice}")


def elementwise(loop: Loop, operands: Sequence[Value], dtype: DType) -> Value:
    if not loop.address:
        raise Untraceable(f"`{loop.name}` has no native loop for {operands[0].dtype}")
    check_broadcast([operand.shape for operand in operands])
    return emit_one(ELEMENTWISE, *operands, loop=loop, dtype=dtype)


def cast(value: Value, dtype: DType) -> Value:
    if value.dtype == dtype:
        return value
    if "c" in (value.dtype.kind, dtype.kind):
        return _complex_cast(value, dtype)
    require_numbers(value.dtype, dtype)
    if (array := value.array) is not None:
        return ir.constant(array.astype(dtype))
    loop = Loop(f"astype({dtype})", program.cast_loop(value.dtype, dtype))
    return elementwise(loop, [value], dtype)


def _complex_cast(value: Value, dtype: DType) -> Value:
    require_numbers(value.dtype, dtype, or_complex=True)
    if dtype == BOOL:
        return compute(np.not_equal, value, 0)
    if dtype.kind != "c":
        raise Untraceable(f"casting {value.dtype} to {dtype}; take its `.real` first")
    if value.dtype.kind == "c":
        return run_named(dtype.name, [value], dtype)
    real = np.finfo(dtype).dtype
    return complex_from(cast(value, real), number(0, real))


def complex_from(real: Value, imag: Value) -> Value:
    dtype = np.result_type(real.dtype, 1j)
    return run_named(f"make_{dtype}", [real, imag], dtype)


def complex_parts(value: Value) -> list[Value]:
    """The real part and the imaginary one."""
    real = np.finfo(value.dtype).dtype
    return [run_named(f"{part}_{value.dtype}", [value], real) for part in ("real", "imag")]


def before_cast(value: Value) -> Value:
    """What `value` is a cast of, if that lost nothing. A kernel may read that instead."""
    node = value.node
    is_cast = node.op is ELEMENTWISE and node.attrs["loop"].name == f"astype({value.dtype})"
    return node.inputs[0] if is_cast and np.can_cast(node.inputs[0].dtype, value.dtype) else value


@cache
def find_loop(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> Loop:
    for index, signature in enumerate(ufunc.types):
        # The list has duplicates, and NumPy uses the first.
        if tuple(map(np.dtype, signature.replace("->", ""))) == dtypes:
            return Loop(ufunc.__name__, *program.ufunc_loop(ufunc, index))
    return Loop(ufunc.__name__, 0)


def _clipped_on_one_side(ufunc: np.ufunc, value: Value, bound: Value) -> Value:
    """With a scalar, NumPy's `clip` uses SIMD, and its `maximum` and `minimum` do not."""
    dtype, limits = value.dtype, np.iinfo(value.dtype)
    low = bound if ufunc is np.maximum else number(limits.min, dtype)
    high = bound if ufunc is np.minimum else number(limits.max, dtype)
    return run_ufunc(CLIP, [value, low, high], (dtype,) * 4)


def run_ufunc(
    ufunc: np.ufunc, operands: Sequence[Value], dtypes: tuple[DType, ...], result: int = 0
) -> Value:
    """NumPy's own inner loop for `dtypes`, which end with the results'."""
    require_numbers(*dtypes, or_complex=True)
    converted = [cast(operand, dtype) for operand, dtype in zip(operands, dtypes)]
    arrays = [operand.array for operand in converted]
    if ufunc.nout == 1 and all(array is not None and not array.ndim for array in arrays):
        with np.errstate(all="ignore"):
            return number(ufunc(*arrays, signature=dtypes), dtypes[-1])
    if ufunc in _BASIC_ARITHMETIC and dtypes[-1] == FLOAT16 and any(x.shape for x in converted):
        # As NumPy's loop does, but for its converting one value at a time.
        return cast(run_ufunc(ufunc, converted, (FLOAT32,) * 3), FLOAT16)
    is_narrow = dtypes[-1].kind in "iu" and dtypes[-1].itemsize <= 2
    is_bound = ufunc in (np.maximum, np.minimum) and converted[0].rank > converted[1].rank == 0
    if is_narrow and is_bound:
        return _clipped_on_one_side(ufunc, *converted)
    loop = find_loop(ufunc, dtypes)._replace(result=result)
    return elementwise(loop, converted, dtypes[ufunc.nin + result])


def run_named(name: str, operands: Sequence[Value], dtype: DType) -> Value:
    """One of the loops in csrc/kernels/array/loops.c."""
    return elementwise(Loop(name, program.named_loop(name)), operands, dtype)


def compute(ufunc: np.ufunc, first: Value, *others: Value | float) -> Value:
    """Applies a ufunc to values. Plain numbers take the dtype of `first`."""
    operands = [first] + [
        other if isinstance(other, Value) else number(other, first.dtype) for other in others
    ]
    dtypes = ufunc.resolve_dtypes((*(operand.dtype for operand in operands), None))
    return run_ufunc(ufunc, operands, dtypes)


def number(value: Any, dtype: DType = INT64) -> Value:
    return ir.constant(np.array(value, dtype))


def select(condition: Value, yes: Value, no: Value) -> Value:
    dtype = yes.dtype
    if dtype in COMPLEX_DTYPES:
        pairs = zip(complex_parts(yes), complex_parts(no))
        return complex_from(*(select(condition, *pair) for pair in pairs))
    if dtype.kind not in "mM":
        require_numbers(dtype)
    return elementwise(Loop("where", program.select_loop(dtype)), [condition, yes, no], dtype)


def require(value: Value, condition: Value) -> Value:
    """`value`, except that rows for which the scalar `condition` is false go to Python."""
    if condition.array is None:
        return emit_one(_REQUIRE, value, condition)
    if not condition.array:
        raise Untraceable("a constant is out of range")
    return value


def require_all(value: Value, conditions: Value) -> Value:
    """As `require`, for an array of conditions."""
    return require(value, value_of(RULES["all"](wrap(conditions, Kind.ARRAY))))


def within(value: Value, low: float, high: float) -> Value:
    at_least, at_most = compute(np.greater_equal, value, low), compute(np.less_equal, value, high)
    return compute(np.logical_and, at_least, at_most)


def require_within(value: Value, low: int, high: int) -> Value:
    """For one integer, and bounds that its dtype can hold."""
    if value.array is not None:
        return require(value, number(low <= value.array <= high, BOOL))
    if value.dtype != INT64:
        return require(value, within(value, low, high))
    earlier = value.node.attrs
    if value.node.op is _REQUIRE_WITHIN and low <= earlier["low"] <= earlier["high"] <= high:
        return value
    return emit_one(_REQUIRE_WITHIN, value, low=low, high=high)


def unchecked(value: Value) -> Value:
    """What it was before `require_within`. Only for comparing, since it holds in more rows."""
    while value.node.op is _REQUIRE_WITHIN:
        value = value.node.inputs[0]
    return value
