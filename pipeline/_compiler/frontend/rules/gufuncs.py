"""Calls the inner loop of a generalised ufunc, which works on whole axes."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._runtime.core.row_callback import exception_check_address
from ...._types.spec import DType
from ...ir import Op, TensorType, Value
from ...ir.ops import as_dims
from ..emit import emit
from ..state import Untraceable
from .integers import size_of
from .loops import cast, find_loop, number

_MOST_OPERANDS, _MOST_CORE_AXES = 8, 24  # as in csrc/kernels/array/generalized.h


def _result_types(*inputs: Value, cores: Any, dtypes: Any, **_: Any) -> list[TensorType]:
    arrays = len(cores) - len(dtypes)
    stack, dims = inputs[0].dims[: inputs[0].rank - len(cores[0])], as_dims(inputs[arrays + 1 :])
    results = zip(dtypes, cores[arrays:])
    return [TensorType(dtype, (*stack, *(dims[at] for at in core))) for dtype, core in results]


def _parameters(loops: Any, can_fail: bool, cores: Any, dtypes: Any) -> tuple[Any, ...]:
    described = tuple((len(core), core) for core in cores)
    return loops[0], loops[-1], can_fail, len(cores) - len(dtypes), described


_GENERALIZED_LOOP = Op(
    "generalized_loop",
    _result_types,
    ("loops", "can_fail", "cores", "dtypes"),
    parameters=_parameters,
)
_FOREIGN_LOOP = Op(
    "foreign_loop",
    _result_types,
    _GENERALIZED_LOOP.attributes,
    parameters=lambda **attrs: (
        exception_check_address(),
        any(attrs["cores"]),
        *_parameters(**attrs),
    ),
)


def cores_of(ufunc: np.ufunc) -> tuple[tuple[int, ...], ...]:
    """For each operand, its own axes, numbered as they first appear."""
    return _cores(ufunc.signature or "()" * ufunc.nargs)


def _cores(signature: str) -> tuple[tuple[int, ...], ...]:
    names = list(dict.fromkeys(re.findall(r"\w+", signature)))
    operands = re.findall(r"\((.*?)\)", signature)
    return tuple(tuple(map(names.index, re.findall(r"\w+", axes))) for axes in operands)


def private_gufunc(module: object, name: str, signature: str) -> np.ufunc:
    """A NumPy that has changed the ufunc leaves the function to Python."""
    ufunc = getattr(module, name, None)
    if not isinstance(ufunc, np.ufunc) or cores_of(ufunc) != _cores(signature):
        raise Untraceable(f"`{name}` has no native form under this NumPy")
    return ufunc


def run_gufunc(
    ufuncs: Sequence[np.ufunc],
    operands: Sequence[Value],
    dtypes: tuple[DType, ...],
    *,
    choice: Value | None = None,
    new_size: Value | None = None,
    can_fail: bool = False,
    is_foreign: bool = False,
) -> list[Value]:
    """Runs `ufuncs[choice]`, of at most two. The operands must broadcast to the first one's stack.

    `new_size` is that of an axis that only results have. With `can_fail`, a row goes to Python if
    the loop signals an invalid operation. A foreign loop may raise, or write to an operand, which
    sends the row to Python too. If it has core axes, its operands must be contiguous.
    """
    cores = cores_of(ufuncs[0])
    if len(cores) > _MOST_OPERANDS or sum(map(len, cores)) > _MOST_CORE_AXES:
        raise Untraceable(f"`{ufuncs[0].__name__}` has over {_MOST_OPERANDS} inputs and results")
    loops = tuple(find_loop(ufunc, dtypes) for ufunc in ufuncs)
    if not all(loop.address for loop in loops):
        raise Untraceable(f"`{ufuncs[0].__name__}` has no native loop for {dtypes[0]}")
    sizes: dict[int, Value] = {}
    for operand, core in zip(operands, cores):
        if not 0 <= operand.rank - len(core) <= operands[0].rank - len(cores[0]):
            raise Untraceable(f"`{ufuncs[0].__name__}` of arrays with these numbers of axes")
        for axis, which in enumerate(core, -len(core)):
            sizes.setdefault(which, size_of(operand, axis))
    return emit(
        _FOREIGN_LOOP if is_foreign else _GENERALIZED_LOOP,
        *map(cast, operands, dtypes),
        choice or number(0),
        *sizes.values(),
        *filter(None, [new_size]),
        loops=loops,
        can_fail=can_fail,
        cores=cores,
        dtypes=dtypes[len(operands) :],
    )
