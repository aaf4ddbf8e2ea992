"""Runs another library's ufunc or gufunc by its inner loop, on the rows that reach it."""

import re
from collections.abc import Sequence
from itertools import chain
from types import MethodType
from typing import Any

import numpy as np

from .._compiler.frontend.rules import weak
from .._compiler.frontend.rules.gufuncs import cores_of, run_gufunc
from .._compiler.frontend.rules.integers import sizes_of
from .._compiler.frontend.rules.loops import BOOL, cast, compute, number, require_numbers, select
from .._compiler.frontend.rules.pure_calls import is_traced_array, pure_call
from .._compiler.frontend.rules.views import broadcast_to, contiguous
from .._compiler.frontend.rules.writes import may_share_memory
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Kind, dtype_of, kind_of, value_of, wrap
from .._compiler.ir import Value
from .._runtime.core.row_callback import TARGET, call_on_copies
from .._types.spec import DType

_LARGEST_COPIED = 64 << 10


def require_small_constants(name: str, args: Sequence[Any]) -> None:
    """For a function that is given copies, in case it writes. To copy a table would be slow."""
    constants = (value_of(x).memory for x in args if is_traced_array(x))
    if any(array is not None and array.nbytes > _LARGEST_COPIED for array in constants):
        raise Untraceable(f"passing a large constant to `{name}`; let it read that as a global")


def made_contiguous(argument: Any) -> Any:
    return (
        wrap(contiguous(value_of(argument)), Kind.ARRAY) if is_traced_array(argument) else argument
    )


def _converted(ufunc: np.ufunc, operands: Sequence[Any]) -> tuple[list[Value], tuple[DType, ...]]:
    adapts = [kind_of(x) is Kind.WEAK and dtype_of(x) != BOOL for x in operands]
    adapts = [False] * len(adapts) if all(adapts) else adapts
    own = list(map(dtype_of, operands))
    require_numbers(*own, or_complex=True)
    given = [(float if d.kind == "f" else int) if is_weak else d for d, is_weak in zip(own, adapts)]
    dtypes = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    require_numbers(*dtypes, or_complex=True)
    values = [
        weak.convert(x, dtype) if is_weak else cast(value_of(x), dtype)
        for x, is_weak, dtype in zip(operands, adapts, dtypes)
    ]
    return values, dtypes


def _with_whole_stack(values: Sequence[Value], core_ranks: Sequence[int]) -> Value:
    """The first value, broadcast along the axes that the loop repeats for any of them."""
    if any(value.rank < rank for value, rank in zip(values, core_ranks)):
        raise ValueError("an operand does not have enough dimensions")
    stacks = [sizes_of(value)[: value.rank - rank] for value, rank in zip(values, core_ranks)]
    whole = stacks[0]
    for stack in stacks[1:]:
        whole = [*stack[: max(0, len(stack) - len(whole))], *whole]
        for axis, size in enumerate(stack, len(whole) - len(stack)):
            if size not in (whole[axis], number(1)):
                whole[axis] = select(compute(np.equal, whole[axis], 1), size, whole[axis])
    first = values[0]
    return (
        first
        if whole == stacks[0]
        else broadcast_to(first, whole + sizes_of(first)[len(stacks[0]) :])
    )


def _has_plain_signature(ufunc: np.ufunc) -> bool:
    """Whether the inputs give each core size, and none is fixed or optional."""
    cores = cores_of(ufunc)
    is_given = set(chain(*cores[ufunc.nin :])) <= set(chain(*cores[: ufunc.nin]))
    return is_given and not re.search(r"\?|\b\d", ufunc.signature or "")


def _call_with_out(ufunc: np.ufunc, name: str, inputs: Sequence[Any], out: Any) -> Any:
    """Through NumPy, since the loop may read what is there, and `out` has rules for casts."""
    if not ufunc.signature:
        return pure_call(ufunc, name, (*inputs, out), {}, target=out, result=TARGET)
    if any(may_share_memory(out, operand) for operand in inputs):
        raise Untraceable(f"`{name}` may write over what it reads; pass it a `.copy()`")
    arguments = *map(made_contiguous, inputs), out
    guarded = MethodType(call_on_copies, ufunc)
    return pure_call(guarded, name, arguments, {}, target=out, result=TARGET)


def apply_foreign_ufunc(ufunc: np.ufunc, name: str, args: Sequence[Any], kwargs: Any) -> Any:
    """The loop must be pure. A row for which it raises, or writes to an input, goes to Python."""
    outs = [*args[ufunc.nin :], *[kwargs.get("out")] * ("out" in kwargs)]
    if ufunc.signature:
        require_small_constants(name, args[: ufunc.nin])
    if ufunc.nout == len(outs) == 1 and is_traced_array(outs[0]) and kwargs.keys() <= {"out"}:
        return _call_with_out(ufunc, name, args[: ufunc.nin], outs[0])
    if kwargs or len(args) != ufunc.nin or not _has_plain_signature(ufunc):
        raise Untraceable(f"`{name}` is native only when it is given its inputs, and one `out`")
    values, dtypes = _converted(ufunc, args)
    values[0] = _with_whole_stack(values, list(map(len, cores_of(ufunc))))
    operands = list(map(contiguous, values)) if ufunc.signature else values
    results = run_gufunc([ufunc], operands, dtypes, is_foreign=True)
    return wrap(results[0]) if ufunc.nout == 1 else tuple(map(wrap, results))
