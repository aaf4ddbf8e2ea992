"""Runs another library's ufunc or gufunc by its inner loop, on the rows that reach it."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._compiler.frontend.emit import emit
from .._compiler.frontend.rules import weak
from .._compiler.frontend.rules.loops import BOOL, cast, find_loop, require_numbers
from .._compiler.frontend.rules.views import contiguous
from .._compiler.frontend.state import Untraceable
from .._compiler.frontend.tracer import Kind, apply_rule, dtype_of, kind_of, value_of, wrap
from .._compiler.ir import Op, TensorType, Value
from .._compiler.ir.ops import Loop
from .._runtime.core.row_callback import exception_check_address
from .._types.spec import DType

_MOST_OPERANDS = 16  # as in csrc/kernels/foreign/gufunc.c
#: For each input and then each result, the numbers of its core sizes.
Cores = tuple[tuple[int, ...], ...]


def _result_types(
    *inputs: Value, loop: Loop, rank: int, cores: Cores, dtypes: tuple[DType, ...]
) -> list[TensorType]:
    pairs = list(zip(inputs, cores))
    looped = next((x.dims[:rank] for x, core in pairs if x.rank > len(core)), ())
    sizes = dict(chain(*(zip(core[::-1], x.dims[::-1]) for x, core in pairs)))
    results = zip(dtypes, cores[len(inputs) :])
    return [TensorType(dtype, (*looped, *map(sizes.get, core))) for dtype, core in results]


def _parameters(loop: Loop, rank: int, cores: Cores, dtypes: object) -> tuple[Any, ...]:
    count = len(set(chain(*cores)))
    return loop, exception_check_address(), rank, count, tuple((len(c), c) for c in cores)


_GUFUNC = Op("gufunc", _result_types, ("loop", "rank", "cores", "dtypes"), parameters=_parameters)


def _cores(ufunc: np.ufunc) -> Cores:
    groups = re.findall(r"\((.*?)\)", ufunc.signature or "()" * ufunc.nargs)
    named = [re.findall(r"[^, ]+", group) for group in groups]
    names = list(dict.fromkeys(chain(*named[: ufunc.nin])))
    if not all(name in names and name.isidentifier() for name in chain(*named)):
        raise Untraceable(f"the signature of `{ufunc.__name__}` has no native form")
    return tuple(tuple(map(names.index, group)) for group in named)


def _converted(ufunc: np.ufunc, operands: Sequence[Any]) -> tuple[list[Value], tuple[DType, ...]]:
    adapts = [kind_of(x) is Kind.WEAK and dtype_of(x) != BOOL for x in operands]
    adapts = [False] * len(adapts) if all(adapts) else adapts
    own = list(map(dtype_of, operands))
    require_numbers(*own)
    given = [(float if d.kind == "f" else int) if is_weak else d for d, is_weak in zip(own, adapts)]
    dtypes = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    values = [
        weak.convert(x, dtype) if is_weak else cast(value_of(x), dtype)
        for x, is_weak, dtype in zip(operands, adapts, dtypes)
    ]
    return values, dtypes


def _broadcast(values: list[Value], cores: Cores) -> tuple[list[Value], int]:
    """Gives the same looped axes to all the values that have any. Also returns their number."""
    ranks = [value.rank - len(core) for value, core in zip(values, cores)]
    if min(ranks) < 0:
        raise ValueError("an operand does not have enough dimensions")
    looped = {value.dims[:rank] for value, rank in zip(values, ranks) if rank}
    if len(looped) > 1:
        shapes = [wrap(value).shape if rank else () for value, rank in zip(values, ranks)]
        masks = (apply_rule(np.zeros, s[:rank], bool) for s, rank in zip(shapes, ranks) if rank)
        common = sum(masks, np.False_).shape
        values = [
            value_of(apply_rule(np.broadcast_to, wrap(x), (*common, *shape[rank:]))) if rank else x
            for x, shape, rank in zip(values, shapes, ranks)
        ]
    return values, max(ranks)


def apply_gufunc(ufunc: np.ufunc, operands: Sequence[Any], options: dict[str, Any]) -> Any:
    """The loop must be pure. A row for which it raises, or writes to an input, goes to Python."""
    if options or len(operands) != ufunc.nin or ufunc.nargs > _MOST_OPERANDS:
        raise Untraceable(f"`{ufunc.__name__}` is native only when it is given just its inputs")
    cores, (values, dtypes) = _cores(ufunc), _converted(ufunc, operands)
    if not (loop := find_loop(ufunc, dtypes)).address or any(d.hasobject for d in dtypes):
        raise Untraceable(f"`{ufunc.__name__}` has no native loop for {dtypes[0]}")
    values, rank = _broadcast(values, cores)
    inputs = map(contiguous, values)
    results = emit(_GUFUNC, *inputs, loop=loop, rank=rank, cores=cores, dtypes=dtypes[ufunc.nin :])
    return wrap(results[0]) if ufunc.nout == 1 else tuple(map(wrap, results))
