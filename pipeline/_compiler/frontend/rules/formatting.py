"""`str`, f-strings, `%` and `format`, of traced text and numbers."""

import re
import string
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ...._runtime.core.leaves import STRING
from ...ir import Op, TensorType
from ..allowlist import is_constant
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import Family, Kind, Tracer, apply_rule, dtype_of, is_array, kind_of, rule, wrap
from .integers import as_index
from .lists import items_of, traced_sequence
from .pure_calls import quick_call, text_result
from .strings import concatenated_text

_OF_INTEGER = Op("text_of_integer", lambda number: TensorType(STRING))
_SPEC = re.compile(r"(?:(?P<fill>.)?(?P<align>[<>]))?(?P<zero>0)?(?P<width>[0-9]*)(?P<type>[ds]?)")
_PERCENT = re.compile(
    r"%(?:\((?P<key>\w+)\))?(?P<flag>[-0]?)(?P<width>[0-9]*)(?P<type>.?)", re.DOTALL
)
_CONVERSIONS = {None: lambda value: value, "s": str, "r": repr, "a": ascii}


class Field(NamedTuple):
    """`{value!conversion:spec}` in an f-string."""

    value: Any
    conversion: str | None = None
    spec: Any = ""


def _is_integer(value: Any) -> bool:
    return (
        isinstance(value, Tracer)
        and kind_of(value) in (Kind.WEAK, Kind.SCALAR)
        and dtype_of(value).kind in "iu"
    )


def _is_float(value: Tracer) -> bool:
    return kind_of(value) in (Kind.WEAK, Kind.SCALAR) and dtype_of(value).kind == "f"


@rule(str)
def _to_str(value: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs:
        return value.decode(*args, **kwargs)
    if _is_integer(value):
        return wrap(emit_one(_OF_INTEGER, as_index(value)), Kind.STR)
    if kind_of(value) is Kind.STRING:
        raise Untraceable("text is `bytes`, which formats as b'...'; call `.decode()` on it first")
    if kind_of(value) is not Kind.STR:
        raise Untraceable("formatting a traced value other than text or an integer")
    return value


@Family.TEXT.rule(bytes)
def _to_bytes(text: Any, /, *args: Any, **kwargs: Any) -> Any:
    return (
        text
        if kind_of(text) is Kind.STRING and not (args or kwargs)
        else _encoded(text, *args, **kwargs)
    )


@rule(bytes)
def _bytes_of_numbers(source: Any, /) -> Any:
    if kind_of(source) is Kind.WEAK_LIST and items_of(source)[0].dtype.kind == "i":
        return apply_rule(np.array, source, np.uint8).tobytes()
    if not isinstance(source, Tracer) or not is_array(source) or not source.ndim:
        raise Untraceable("`bytes` of something other than text, an array or a list of integers")
    return source.tobytes()


def _encoded(text: Any, encoding: str, errors: str = "strict") -> Any:
    return text.encode(encoding, errors)


def _formatted(value: Any, conversion: str | None, spec: Any) -> Any:
    if type(spec) is not str or not (isinstance(value, Tracer) or is_constant(value)):
        raise Untraceable("formatting an object, or by a format that depends on the data")
    if not isinstance(value, Tracer):
        return format(_CONVERSIONS[conversion](value), spec)
    if _is_float(value) and conversion is None:
        return quick_call(format, "format", (value, spec), {}, text_result(""))
    text, is_number = _to_str(value), _is_integer(value) and conversion is None
    found = _SPEC.fullmatch(spec)
    if (
        conversion not in (None, "s")
        or found is None
        or found["type"] == ("s" if is_number else "d")
        or (found["zero"] and (found["align"] or not is_number))
    ):
        raise Untraceable(f"the format {spec!r} of a traced value")
    if not found["width"]:
        return text
    if found["zero"]:
        return text.zfill(int(found["width"]))
    is_on_the_right = found["align"] == ">" if found["align"] else is_number
    return (text.rjust if is_on_the_right else text.ljust)(
        int(found["width"]), found["fill"] or " "
    )


def format_text(parts: Iterable[str | Field]) -> Any:
    """The value of an f-string."""
    texts = [part if isinstance(part, str) else _formatted(*part) for part in parts]
    return concatenated_text(texts, Kind.STR)


def _format_method(template: str, /, *args: Any, **kwargs: Any) -> Any:
    parts: list[str | Field] = []
    names: list[str] = []
    for literal, name, spec, conversion in string.Formatter().parse(template):
        parts.append(literal)
        if name is None:
            continue
        if name.isidentifier():
            value = kwargs[name]
        else:
            value = args[int(name) if name.isdecimal() else len(names)]
            names.append(name)
        parts.append(Field(value, conversion, spec))
        if "{" in (spec or "") or (any(names) and not all(map(str.isdecimal, names))):
            raise Untraceable("`format` with nested fields, attributes or indices")
    return format_text(parts)


def _percent_field(found: re.Match[str], value: Any, *, is_bytes: bool) -> Any:
    """Of `bytes`, the result is its Latin-1 reading."""
    if is_constant(value):
        alone = "%{flag}{width}{type}".format(**found.groupdict())
        return (
            (alone.encode("latin-1") % (value,)).decode("latin-1") if is_bytes else alone % (value,)
        )
    align = "<" if found["flag"] == "-" else ">"
    if found["type"] in ("d", "i") and _is_integer(value):
        return Field(value, None, ("0" if found["flag"] == "0" else align) + found["width"])
    if found["type"] != "s" or (is_bytes and kind_of(value) is not Kind.STRING):
        raise Untraceable(f"the format {found[0]!r} of a traced value")
    return Field(value.decode("latin-1") if is_bytes else value, "s", align + found["width"])


def percent_format(template: str | bytes, values: Any) -> Any:
    """`template % values`."""
    is_bytes = isinstance(template, bytes)
    text = template.decode("latin-1") if isinstance(template, bytes) else template
    waiting = list(values) if isinstance(values, tuple) else [values]
    parts: list[str | Field] = []
    end = 0
    for found in _PERCENT.finditer(text):
        parts.append(text[end : found.start()])
        end = found.end()
        if found[0] == "%%":
            parts.append("%")
        elif bool(key := found["key"]) != isinstance(values, Mapping):
            raise Untraceable("a format that mixes names and positions")
        else:
            value = values[key.encode() if is_bytes else key] if key else waiting.pop(0)
            parts.append(_percent_field(found, value, is_bytes=is_bytes))
    if waiting and not isinstance(values, Mapping):
        raise TypeError("not all arguments converted during formatting")
    result = format_text([*parts, text[end:]])
    return result.encode("latin-1") if is_bytes else result


def call_text_method(constant: str | bytes, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """`constant.name(*args)`, where an argument may be traced."""
    if name == "format" and isinstance(constant, str):
        return _format_method(constant, *args, **kwargs)
    return apply_rule(name, traced_sequence(constant), *args, **kwargs)
