"""`pack`."""

from functools import partial
from typing import Any

import numpy as np

from ..._base.errors import locate
from ..._plan.logical.pack import Pack, for_key
from ..._plan.physical.operators import Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.structure import Layout, flatten
from ..._runtime.core.writer import Constant
from ..._runtime.iterators import pack
from ..._types.stacking import leaves_as_in
from ..iteration import Context
from .registry import Inputs, builds, is_lockstep


def _layout_plan(node: Pack, layout: Layout) -> LayoutPlan:
    try:
        spec, constants, numbers = node.packing(layout)
    except (TypeError, ValueError) as error:
        return LayoutPlan(refusal=locate(error, node.label, None).with_traceback(None))
    return LayoutPlan(spec.layout(), None, list(map(Constant, constants)), numbers)


def _common_dtype(node: Pack, key: Any, arrays: list[Any]) -> Any:
    """An empty sequence has no say, since an empty list has no dtype of its own."""
    dtypes = {array.dtype for array in arrays if array.size}
    marks = [for_key(setting, key) for setting in (node.eos, node.pad)]
    dtypes = dtypes or {array.dtype for array in arrays} - {np.dtype(float)}
    dtypes = dtypes or {np.dtype(float if float in map(type, marks) else np.int64)}
    common = np.result_type(*dtypes)
    are_integers = all(dtype.kind in "biu" for dtype in dtypes)
    return np.dtype(np.int64) if are_integers and common.kind == "f" else common


def _unified(node: Pack, sequences: list[Any]) -> list[Any] | None:
    """With the structure of the last, which is already held."""
    structure = flatten(sequences[-1])[0]
    rows = [leaves_as_in(structure, sequence) for sequence in sequences]
    if not all(row and all(type(leaf) is np.ndarray for leaf in row) for row in rows):
        return None
    columns, keys = list(map(list, zip(*filter(None, rows)))), structure.keys or ["tokens"]
    if any(len({a.dtype.hasobject for a in column if a.size}) > 1 for column in columns):
        return None
    dtypes = list(map(partial(_common_dtype, node), keys, columns))
    if len(dtypes) != structure.width:
        return None
    cast = ([a.astype(dtype) for a in column] for column, dtype in zip(columns, dtypes))
    return list(map(structure.pack, zip(*cast)))


@builds(Pack)
def _pack(node: Pack, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    spec, label = operator.use.typed.inputs[0].spec, operator.info.label
    plans = LayoutPlans(context.run, partial(_layout_plan, node), spec and [spec.layout()])
    # Even a compiled function may leave a row to Python, which gives it another dtype.
    unify, lockstep = partial(_unified, node), is_lockstep(operator)
    splits, reorders = node.mode == "concat", node.mode == "best_fit"
    return pack.Pack(context.run, label, inputs[0], plans, splits, reorders, lockstep, unify)
