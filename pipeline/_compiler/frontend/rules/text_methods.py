"""The operators and methods of `str` and `bytes`."""

import encodings
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ...._runtime.core.leaves import STRING
from ...ir import SIZE, Op, TensorType, Value
from ...ir.ops import same_type
from ..emit import emit_one
from ..state import Untraceable
from ..tracer import (
    LIST_KINDS,
    Family,
    Kind,
    Tracer,
    kind_of,
    rule,
    value_of,
    wrap,
)
from . import characters, weak
from .integers import as_index
from .lists import items_of
from .loops import (
    BOOL,
    FLOAT64,
    INT64,
    cast,
    compute,
    number,
    require,
    require_all,
    require_within,
    select,
)
from .pure_calls import quick_call, text_result
from .string_ops import JOIN, TO_NUMBER
from .strings import (
    bytes_of,
    characters_of,
    concatenated_text,
    is_str,
    is_text,
    length_of_string,
    length_of_text,
    text_value,
)
from .views import contiguous, pick

_rule = Family.TEXT.rule


def _int_type(*inputs: Value, **attrs: Any) -> TensorType:
    return SIZE


def _parts_type(*inputs: Value, **attrs: Any) -> TensorType:
    return TensorType(STRING, [None])


_CHR = Op("text_chr", lambda code: TensorType(STRING))
_COMPARE = Op("text_compare", _int_type)
_IS_ASCII = Op("text_is_ascii", lambda text: TensorType(BOOL))
_LINES = Op("text_lines", _parts_type, ("is_str", "keeps_ends"))
_ORD = Op("text_ord", _int_type, ("is_str",))
_REPLACE = Op("text_replace", same_type)
_REQUIRE_UTF8 = Op("text_require_utf8", same_type)
_REVERSE = Op("text_reverse", same_type, ("is_str",))
_SEARCH = Op("text_search", _int_type, ("is_str", "method"))
_SLICE = Op("text_slice", same_type, ("is_str",))
_SPLIT = Op("text_split", _parts_type, ("is_str", "from_right"))
_STRIP = Op("text_strip", same_type, ("is_str", "left", "right"))
_SURROUND = Op("text_surround", same_type)
#: In the order of the search kernel's methods.
_SEARCHES = ("find", "rfind", "count", "startswith", "endswith")
_ORDERS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_ENCODINGS = {
    **dict.fromkeys(("utf_8", "utf8"), "utf-8"),
    **dict.fromkeys(("ascii", "us_ascii"), "ascii"),
    **dict.fromkeys(("latin_1", "latin1", "iso_8859_1"), "latin-1"),
}
#: C reads more than Python does, such as hexadecimal, but not from these characters.
_IN_FLOATS = b"0123456789+-.eE \t\n\rinfatyINFATY"
#: Python may be set to refuse an int of more.
_MOST_DIGITS = sys.int_info.str_digits_check_threshold


def _like(text: Any, value: Value) -> Any:
    return wrap(value, kind_of(text))


def _bounds(start: Any, end: Any) -> list[Value]:
    return [as_index(0 if start is None else start), as_index(sys.maxsize if end is None else end)]


def _between(text: Any, start: Value, end: Value | None = None, *, in_bytes: bool = False) -> Any:
    counts_characters = is_str(text) and not in_bytes
    bounds = start, end or as_index(sys.maxsize)
    return _like(text, emit_one(_SLICE, value_of(text), *bounds, is_str=counts_characters))


@_rule("__getitem__")
def _get_item(text: Tracer, index: Any) -> Any:
    if not isinstance(index, slice) and not is_str(text):
        return wrap(cast(pick(bytes_of(value_of(text)), as_index(index), 0), INT64), Kind.WEAK)
    if not isinstance(index, slice):
        at = as_index(index)
        end = select(compute(np.equal, at, -1), as_index(sys.maxsize), compute(np.add, at, 1))
        character = value_of(_between(text, at, end))
        return _like(text, require(character, cast(length_of_string(character), BOOL)))
    if index.step is None:
        return _between(text, *_bounds(index.start, index.stop))
    if index.start is None and index.stop is None and type(index.step) is int and index.step == -1:
        return _like(text, emit_one(_REVERSE, value_of(text), is_str=is_str(text)))
    chosen = value_of(wrap(characters_of(text))[index])
    return _like(text, emit_one(JOIN, contiguous(chosen), separator=b""))


def _concatenate(left: Any, right: Any) -> Any:
    if not is_text(left) or not is_text(right):
        return NotImplemented
    return concatenated_text([left, right], kind_of(left))


_rule("__add__", "__iadd__")(_concatenate)
_rule("__radd__")(lambda right, left: _concatenate(left, right))


@_rule("__mul__", "__rmul__", "__imul__")
def _repeat(text: Any, count: Any) -> Any:
    if kind_of(count) is Kind.ARRAY:
        return NotImplemented
    inputs = value_of(b""), text_value(text, kind_of(text)), as_index(count), number(0)
    return _like(text, emit_one(_SURROUND, *inputs))


def _compare(ufunc: np.ufunc, left: Tracer, right: Any) -> Any:
    order = emit_one(_COMPARE, value_of(left), text_value(right, kind_of(left)))
    return wrap(compute(ufunc, order, 0), Kind.WEAK)


for _name, _ufunc in _ORDERS.items():
    _rule(f"__{_name}__")(partial(_compare, _ufunc))


def _search(name: str, text: Any, part: Any, bounds: list[Value], *, in_bytes: bool) -> Value:
    inputs = value_of(text), text_value(part, kind_of(text)), *bounds
    is_wide = is_str(text) and not in_bytes
    return emit_one(_SEARCH, *inputs, is_str=is_wide, method=_SEARCHES.index(name))


def _first_byte_of(text: Any, part: Any, name: str = "find") -> Value:
    return _search(name, text, part, _bounds(None, None), in_bytes=True)


def _find(name: str, text: Any, part: Any, start: Any = None, end: Any = None, /) -> Any:
    found = _search(name.replace("index", "find"), text, part, _bounds(start, end), in_bytes=False)
    return wrap(require_within(found, 0, weak.LARGEST) if "index" in name else found, Kind.WEAK)


def _has_end(name: str, text: Any, parts: Any, start: Any = None, end: Any = None, /) -> Any:
    found = number(0)
    for part in parts if isinstance(parts, tuple) else [parts]:
        match = _search(name, text, part, _bounds(start, end), in_bytes=False)
        found = match if found == number(0) else compute(np.bitwise_or, found, match)
    return wrap(cast(found, BOOL), Kind.WEAK)


@_rule("__contains__")
def _contains(text: Any, part: Any) -> Any:
    if not is_text(part) and not is_str(text):
        byte = require_within(as_index(part), 0, 255)
        return wrap(value_of((wrap(bytes_of(value_of(text))) == wrap(byte)).any()), Kind.WEAK)
    return wrap(compute(np.greater_equal, _first_byte_of(text, part), 0), Kind.WEAK)


def _strip(left: bool, right: bool, text: Any, chars: Any = None, /) -> Any:
    given = [text_value(each, kind_of(text)) for each in (text, chars) if each is not None]
    return _like(text, emit_one(_STRIP, *given, is_str=is_str(text), left=left, right=right))


def _remove_end(name: str, text: Any, part: Any, /) -> Any:
    size = length_of_string(text_value(part, kind_of(text)))
    size = compute(np.multiply, size, _first_byte_of(text, part, name))
    if name == "startswith":
        return _between(text, size, in_bytes=True)
    end = compute(np.subtract, length_of_string(value_of(text)), size)
    return _between(text, number(0), end, in_bytes=True)


@_rule("replace")
def _replace(text: Any, old: Any, new: Any, count: Any = -1, /) -> Any:
    parts = (text_value(part, kind_of(text)) for part in (text, old, new))
    return _like(text, emit_one(_REPLACE, *parts, as_index(count)))


def _split(from_right: bool, text: Any, /, sep: Any = None, maxsplit: Any = -1) -> Any:
    separators = [] if sep is None else [text_value(sep, kind_of(text))]
    inputs = value_of(text), as_index(maxsplit), *separators
    parts = emit_one(_SPLIT, *inputs, is_str=is_str(text), from_right=from_right)
    return wrap(parts, LIST_KINDS[kind_of(text)])


@_rule("splitlines")
def _split_lines(text: Any, /, keepends: Any = False) -> Any:
    lines = emit_one(_LINES, value_of(text), is_str=is_str(text), keeps_ends=bool(keepends))
    return wrap(lines, LIST_KINDS[kind_of(text)])


def _partition(name: str, text: Any, sep: Any, /) -> Any:
    width = require_within(length_of_string(text_value(sep, kind_of(text))), 1, weak.LARGEST)
    at = _first_byte_of(text, sep, name)
    is_found = compute(np.greater_equal, at, 0)
    edge = as_index(sys.maxsize if name == "find" else 0)
    start, end = (select(is_found, cut, edge) for cut in (at, compute(np.add, at, width)))
    cuts = (number(0), start), (start, end), (end, None)
    return tuple(_between(text, *cut, in_bytes=True) for cut in cuts)


@_rule("join")
def _join(separator: Any, parts: Any, /) -> Any:
    kind = kind_of(separator)
    if not isinstance(parts, Tracer):
        spaced = [each for part in parts for each in (separator, part)]
        return concatenated_text(spaced[1:], kind)
    values, item_kind = items_of(parts)
    between = value_of(separator).array
    if item_kind is not kind or between is None:
        raise Untraceable("`join` of another type of item, or with a separator from the data")
    return wrap(emit_one(JOIN, contiguous(values), separator=between.item()), kind)


def _justify(name: str, text: Any, width: Any, fill: Any = None, /) -> Any:
    fill = (" " if is_str(text) else b" ") if fill is None else fill
    if isinstance(fill, Tracer) or len(fill) != 1:
        raise Untraceable(f"`{name}` with a filling that is not one constant character")
    total = as_index(width)
    spare = compute(np.subtract, total, length_of_text(text))
    before = spare if name == "rjust" else number(0)
    if name == "center":
        odd = compute(np.bitwise_and, compute(np.bitwise_and, spare, total), 1)
        before = compute(np.add, compute(np.floor_divide, spare, 2), odd)
    inputs = value_of(text), text_value(fill, kind_of(text)), before
    return _like(text, emit_one(_SURROUND, *inputs, compute(np.subtract, spare, before)))


@_rule("zfill")
def _zero_fill(text: Any, width: Any, /) -> Any:
    zero, *signs = ("0", "+", "-") if is_str(text) else (b"0", b"+", b"-")
    sign_size = cast(value_of(_has_end("startswith", text, tuple(signs))), INT64)
    zeros = zero * wrap(compute(np.subtract, as_index(width), length_of_text(text)), Kind.WEAK)
    parts = [_between(text, number(0), sign_size), zeros, _between(text, sign_size)]
    return concatenated_text(parts, kind_of(text))


def _change_case(name: str, text: Any, /) -> Any:
    if name == "casefold" and not is_str(text):
        raise AttributeError(name)
    change = characters.case_change(name, is_str=is_str(text))
    return _like(text, change.apply(value_of(text), is_str=is_str(text)))


_rule("capitalize")(lambda text: _change_case("title", text[:1]) + text[1:].lower())


@_rule("title")
def _title(text: Any, /) -> Any:
    method = str.title if is_str(text) else bytes.title
    return quick_call(method, "title", (text,), {}, text_result(text))


def _test(name: str, text: Any, /) -> Any:
    return wrap(characters.passes_test(value_of(text), name, is_str=is_str(text)), Kind.WEAK)


def _replacement(new: Any) -> bytes:
    if type(new) not in (int, str, type(None)):
        raise Untraceable("`translate` by a table that is not constant")
    return (chr(new) if type(new) is int else new or "").encode()


@_rule("translate")
def _translate(text: Any, table: Any, /, *deleted: Any, **options: Any) -> Any:
    if is_str(text) and isinstance(table, Mapping) and not (deleted or options):
        if not all(type(code) is int and 0 <= code <= sys.maxunicode for code in table):
            raise Untraceable("`translate` by a table whose keys are not code points")
        changes = {code: _replacement(new) for code, new in table.items()}
    elif not is_str(text):
        changes = {c: bytes([c]).translate(table, *deleted, **options) for c in range(256)}
    else:
        raise Untraceable("`translate` by something other than a dict")
    return _like(text, characters.translation(changes).apply(value_of(text), is_str=is_str(text)))


def _recode(encodes: bool, text: Any, /, encoding: str = "utf-8", errors: str = "strict") -> Any:
    """Only rows without errors are done, so `errors` matters only to Python."""
    if is_str(text) != encodes or type(encoding) is not str or type(errors) is not str:
        raise Untraceable("`encode` of bytes, or `decode` of a str")
    value = value_of(text)
    name = _ENCODINGS.get(encodings.normalize_encoding(encoding).lower())
    if name is None:
        raise Untraceable(f"the encoding {encoding!r}; UTF-8, ASCII and Latin-1 are native")
    if name == "utf-8":
        value = value if encodes else emit_one(_REQUIRE_UTF8, value)
    else:
        codes = range(256 if name == "latin-1" else 128)
        changes = {code: chr(code).encode(name if encodes else "utf-8") for code in codes}
        value = characters.translation(changes, keeps_others=False).apply(value, is_str=encodes)
    return wrap(value, Kind.STRING if encodes else Kind.STR)


@_rule(int)
def _to_int(text: Any, /, base: Any = 10) -> Any:
    if type(base) is not int or base != 10:
        raise Untraceable("`int` of text in a base other than 10")
    return wrap(weak.as_int(_parsed(value_of(text), INT64)), Kind.WEAK)


_rule(float)(lambda text, /: wrap(_parsed(value_of(text), FLOAT64), Kind.WEAK))


@rule("parse numbers")
def _parsed(strings: Value, dtype: Any) -> Value:
    """`np.array(strings, dtype)`, which reads each as `int` or `float` does."""
    strings = contiguous(strings)
    if dtype.kind == "f":
        whole = emit_one(JOIN, strings, separator=b"") if strings.rank else strings
        is_plain = characters.holds_only(whole, _IN_FLOATS)
        return emit_one(TO_NUMBER, require(strings, is_plain), dtype=FLOAT64)
    if dtype.kind not in "iu":
        raise Untraceable(f"an array of {dtype} from text")
    is_short = compute(np.less_equal, length_of_string(strings), _MOST_DIGITS)
    return emit_one(TO_NUMBER, require_all(strings, is_short), dtype=INT64)


rule(chr)(lambda code, /: wrap(emit_one(_CHR, as_index(code)), Kind.STR))
_rule(len)(lambda text: wrap(length_of_text(text), Kind.WEAK))
_rule(ord)(lambda text: wrap(emit_one(_ORD, value_of(text), is_str=is_str(text)), Kind.WEAK))
_METHODS: dict[str, Any] = {
    **{name: partial(_find, name) for name in ("find", "rfind", "index", "rindex", "count")},
    **{name: partial(_has_end, name) for name in ("startswith", "endswith")},
    **{name: partial(_justify, name) for name in ("ljust", "rjust", "center")},
    **{name: partial(_change_case, name) for name in ("lower", "upper", "casefold", "swapcase")},
    **{
        f"is{name}": partial(_test, f"is{name}")
        for name in "alnum alpha decimal digit lower numeric printable space upper".split()  # noqa: SIM905
    },
    "isascii": lambda text, /: wrap(emit_one(_IS_ASCII, value_of(text)), Kind.WEAK),
    "strip": partial(_strip, True, True),
    "lstrip": partial(_strip, True, False),
    "rstrip": partial(_strip, False, True),
    "removeprefix": partial(_remove_end, "startswith"),
    "removesuffix": partial(_remove_end, "endswith"),
    "split": partial(_split, False),
    "rsplit": partial(_split, True),
    "partition": partial(_partition, "find"),
    "rpartition": partial(_partition, "rfind"),
    "encode": partial(_recode, True),
    "decode": partial(_recode, False),
}
for _name, _method in _METHODS.items():
    _rule(_name)(_method)
