"""`unicodedata`. Python's own functions fill the tables, so they follow its version of Unicode."""

import sys
import unicodedata
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from ...._runtime.core import leaves
from ... import ir
from ...ir import Value
from ..errors import as_python
from ..rules.loops import INT64, cast
from ..rules.pure_calls import quick_call, text_result
from ..rules.strings import is_str
from ..rules.views import pick
from ..state import Untraceable
from ..tracer import Kind, apply_rule, value_of, wrap

_PROPERTIES = ("bidirectional", "category", "combining", "east_asian_width", "mirrored")


@cache
def _tables(function: Callable[[str], Any]) -> tuple[Value, Value]:
    """For each code point, a position among the distinct values; and those values."""
    of_each = list(map(function, map(chr, range(sys.maxunicode + 1))))
    distinct = {value: at for at, value in enumerate(dict.fromkeys(of_each))}
    positions = np.frombuffer(bytes(map(distinct.__getitem__, of_each)), np.uint8)
    if type(of_each[0]) is int:
        values = np.array(list(distinct), INT64)
    else:
        values = leaves.object_array([name.encode() for name in distinct], (len(distinct),))
    return ir.constant(positions), ir.constant(values)


def _require_str(text: Any) -> None:
    if not is_str(text):
        raise Untraceable("`unicodedata` of anything but a `str`; call `.decode()` on bytes")


def _property(function: Callable[[str], Any], character: Any, /) -> Any:
    _require_str(character)
    if type(character) is str:
        return as_python(function, character)
    positions, values = _tables(function)
    position = cast(pick(positions, value_of(apply_rule(ord, character)), 0), INT64)
    return wrap(pick(values, position, 0), Kind.STR if values.dtype.hasobject else Kind.WEAK)


def _normalize(form: Any, text: Any, /) -> Any:
    _require_str(form)
    _require_str(text)
    if type(form) is type(text) is str:
        return as_python(unicodedata.normalize, form, text)
    name = "unicodedata.normalize"
    return quick_call(unicodedata.normalize, name, (form, text), {}, text_result(text))


FUNCTIONS: dict[object, Callable[..., Any]] = {
    unicodedata.normalize: _normalize,
    **{f: partial(_property, f) for f in (getattr(unicodedata, name) for name in _PROPERTIES)},
}
