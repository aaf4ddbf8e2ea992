"""What Python and NumPy do with `bytes`."""

from typing import Any

import numpy as np

from ...ir import Op, TensorType, Value
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Kind, Tracer, dtype_of, is_array, value_of, wrap
from .integers import size_of
from .loops import BOOL, compute, number, require, run_named
from .reductions import all_of
from .views import Indexed, Slice

_STRING_BYTES = Op(
    "string_bytes", lambda text: TensorType(np.dtype(np.uint8), [None]), is_view=True
)


def holds_strings(operand: object) -> bool:
    return type(operand) is bytes or (isinstance(operand, Tracer) and dtype_of(operand).hasobject)


def refuse_str(left: object, right: object) -> None:
    for text, other in ((left, right), (right, left)):
        if type(text) is str and holds_strings(other):
            wanted = text.encode(errors="backslashreplace")
            raise Untraceable(f"text is `bytes`, which never equals a `str`; write {wanted!r:.50}")


def bytes_of(string: Value) -> Value:
    if string.shape or not string.dtype.hasobject:
        raise Untraceable("a buffer that is not one string")
    return emit_one(_STRING_BYTES, string)


def length_of_string(string: Value) -> Value:
    return size_of(bytes_of(string), 0)


def compare_strings(left: Any, right: Any, *, equal: bool) -> Any:
    same = run_named("same_string", [value_of(left), value_of(right)], BOOL)
    if is_array(left) != is_array(right):
        # Beside an array, NumPy drops a string's trailing zeros.
        string = value_of(right if is_array(left) else left)
        same = require(same, all_of(Indexed((Slice(number(-1)),)).get(bytes_of(string))))
    kind = None if is_array(left) or is_array(right) else Kind.WEAK
    return wrap(same if equal else compute(np.logical_not, same), kind)
