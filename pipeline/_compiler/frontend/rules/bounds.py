"""What a traced number can be, as far as its dtype and origin tell."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import ir
from ...ir import Value, ops
from ...ir.graph import CONSTANT
from ..emit import emit
from ..state import tracing_path
from ..tracer import Family, Kind, family_of, kind_of, value_of
from .loops import CHECKS, before_cast, number

_ORDERS: dict[np.ufunc, Any] = {
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_MONOTONIC = {ufunc.__name__: ufunc for ufunc in (*_ORDERS, np.add, np.subtract, np.multiply)}


def bounds_of(value: Value) -> tuple[int, int]:
    limits = np.iinfo(np.uint8 if value.dtype == bool else value.dtype)
    if value.node.op is ops.DIMENSION:
        return 0, limits.max
    if value.node.op in CHECKS:
        return bounds_of(value.node.inputs[0])
    if (narrow := before_cast(value)) != value:
        return bounds_of(narrow)
    return limits.min, limits.max


def known_order(ufunc: np.ufunc, left: Any, right: Any) -> Any:
    """The result of a comparison such as `unsigned < 0`, or None. The other side of an `if` on it
    then need not compile."""
    if ufunc not in _ORDERS or type(right) is not int or family_of(left) is not Family.NUMBER:
        return None
    if left._traced_weak_if is not None or (value := value_of(left)).dtype.kind not in "iu":
        return None
    at_least, at_most = (_ORDERS[ufunc](bound, right) for bound in bounds_of(value))
    if at_least != at_most:
        return None
    return at_least if kind_of(left) is Kind.WEAK else np.bool_(at_least)


def _at_both_ends(value: Value) -> NDArray[Any] | None:
    """For a monotonic function of one uniform draw: its values for the least and the greatest."""
    node = value.node
    if node.op.name == "random_unit":
        return np.array([0, np.nextafter(value.dtype.type(1), 0)], value.dtype)
    if node.op in (ops.PICK, ops.INDEX):
        return _at_both_ends(node.inputs[0])
    if (narrow := before_cast(value)) != value:
        return None if (ends := _at_both_ends(narrow)) is None else ends.astype(value.dtype)
    ufunc = _MONOTONIC.get(node.attrs["loop"].name) if node.op is ops.ELEMENTWISE else None
    varying = [each for each in node.inputs if each.shape or each.array is None]
    if ufunc is None or len(varying) != 1 or (ends := _at_both_ends(varying[0])) is None:
        return None
    with np.errstate(all="ignore"):
        ends = ufunc(*(ends if each in varying else each.array for each in node.inputs))
    return ends if np.isfinite(ends).all() else None


def known_for_any_draw(condition: Value) -> Value:
    """A constant for such as `random() < 1.0`, whose other side then need not compile."""
    ends = _at_both_ends(condition) if condition.dtype == bool else None
    return condition if ends is None or ends[0] != ends[1] else number(ends[0], condition.dtype)


def _for_size(condition: Value, size: int) -> bool | None:
    """What it would be if every size that it reads were `size`, or None if it reads more."""
    sizes = [node for node in ir.in_order([condition]) if node.op is ops.DIMENSION]
    known = {Value(node): number(size) for node in sizes}
    for node in ir.in_order([condition], sizes):
        inputs = [known.get(each, each) for each in node.inputs]
        if node.op in CHECKS:
            known[Value(node)] = inputs[0]
        elif node.op is ops.ELEMENTWISE:
            known.update(zip(node.results(), emit(node.op, *inputs, **node.attrs)))
        elif node.op is not CONSTANT:
            return None
    return bool(known.get(condition, condition).array)


def side_for_empty(condition: Value) -> bool | None:
    """For a test such as `len(boxes) == 0`: the answer that only an empty array gives."""
    with tracing_path(None):
        empty, *others = (_for_size(condition, size) for size in (0, 1, 1000))
    return None if empty in others else empty
