"""What a traced integer can be, as far as its dtype and origin tell."""

import operator
from typing import Any

import numpy as np

from ...ir import Value, ops
from ..tracer import Family, Kind, family_of, kind_of, value_of
from .loops import CHECKS, before_cast

_ORDERS: dict[np.ufunc, Any] = {
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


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
