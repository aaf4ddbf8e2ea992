"""What Python and NumPy do with `bytes` and `str`. A `str` is held as UTF-8."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._runtime.core.leaves import STRING
from ...ir import Op, TensorType, Value
from ...ir.ops import same_type
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Family, Kind, Tracer, dtype_of, family_of, is_array, kind_of, value_of, wrap
from .loops import BOOL, INT64, cast, compute, number, require_all, run_named
from .string_ops import LENGTH
from .views import Indexed, Slice

_CHARACTERS = Op("text_characters", lambda text, is_str: TensorType(STRING, [None]), ("is_str",))
_CONCATENATE = Op("text_concatenate", same_type)
_MOST_PARTS = 16
STRING_BYTES = Op("string_bytes", lambda text: TensorType(np.dtype(np.uint8), [None]), is_view=True)


def is_text(operand: object) -> bool:
    """Whether it is one `str` or `bytes`, traced or real."""
    return type(operand) in (str, bytes) or family_of(operand) is Family.TEXT


def is_str(operand: object) -> bool:
    return is_text(operand) and kind_of(operand) is Kind.STR


def holds_strings(operand: object) -> bool:
    """Whether it is `bytes`, or a traced array of them."""
    if isinstance(operand, Tracer) and is_array(operand):
        return dtype_of(operand).hasobject
    return is_text(operand) and not is_str(operand)


def refuse_str(left: object, right: object) -> None:
    for text, other in ((left, right), (right, left)):
        if is_str(text) and holds_strings(other):
            wanted = repr(text.encode(errors="backslashreplace")) if type(text) is str else None
            advice = f"write {wanted:.50}" if wanted else "call `.decode()` on it"
            raise Untraceable(f"text is `bytes`, which never equals a `str`; {advice}")


def text_value(operand: Any, kind: Kind) -> Value:
    """The value of an operand that has to be text of this kind."""
    if not is_text(operand) or kind_of(operand) is not kind:
        raise Untraceable(f"another type of value, where Python needs {kind.value}")
    return value_of(operand.encode() if type(operand) is str else operand)


def bytes_of(string: Value) -> Value:
    if string.shape or not string.dtype.hasobject:
        raise Untraceable("a buffer that is not one string")
    return emit_one(STRING_BYTES, string)


def length_of_string(string: Value, *, in_characters: bool = False) -> Value:
    return cast(emit_one(LENGTH, string, in_characters=in_characters, dtype=np.dtype("i4")), INT64)


def length_of_text(text: Any) -> Value:
    return length_of_string(value_of(text), in_characters=is_str(text))


def characters_of(text: Any) -> Value:
    return emit_one(_CHARACTERS, value_of(text), is_str=is_str(text))


def concatenated_text(parts: Sequence[Any], kind: Kind) -> Any:
    empty = value_of(b"")
    values = [value for part in parts if (value := text_value(part, kind)) != empty] or [empty]
    if values[0].node.op is _CONCATENATE and len(values[0].node.inputs) < _MOST_PARTS:
        values[:1] = values[0].node.inputs  # so that `a + b + c` copies once
    return wrap(emit_one(_CONCATENATE, *values) if values[1:] else values[0], kind)


def compare_strings(left: Any, right: Any, *, equal: bool) -> Any:
    values = [text_value(x, Kind.STR) if is_str(x) else value_of(x) for x in (left, right)]
    same = run_named("same_string", values, BOOL)
    if is_array(left) != is_array(right):
        # Beside an array, NumPy drops a string's trailing zeros.
        string = value_of(right if is_array(left) else left)
        same = require_all(same, Indexed((Slice(number(-1)),)).get(bytes_of(string)))
    kind = None if is_array(left) or is_array(right) else Kind.WEAK
    return wrap(same if equal else compute(np.logical_not, same), kind)
