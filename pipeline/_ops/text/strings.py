"""Cuts, joins, measures and converts strings."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._base import checks
from ..._base.errors import DataError
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import INT64
from ..._compiler.frontend.rules.string_ops import HASH, JOIN, LENGTH, TO_NUMBER, per_string_type
from ..._compiler.frontend.state import Untraceable, current_path, traceable
from ..._compiler.frontend.tracer import rank_of, shape_of
from ..._compiler.ir import Op, TensorType
from ..._runtime.core import leaves
from ..._runtime.core.callback import Callback
from ..._types.spec import as_dtype
from . import callbacks
from .common import as_keys, as_strings, constant_text

_CASE = Op("string_case", per_string_type, ("first_letter", "dtype"))
_STRIP = Op("string_strip", per_string_type, ("dtype",))
_SPLIT = Op(
    "string_split",
    lambda strings, length, **_: TensorType(strings.dtype, (*strings.dims, length)),
    ("separator", "max_splits", "length"),
)
_NUMBER_TYPES = ("float32", "float64", "int32", "int64", "uint32", "uint64")


def _each(op: Op, strings: Any, dtype: Any, **attrs: Any) -> Any:
    return call(op, as_strings("input", strings), dtype=np.dtype(dtype), **attrs)[0]


@traceable
def strip(input: Any, name: str | None = None) -> Any:
    """Each string without the ASCII white space at its ends.

    >>> strings.strip(b"  film ")
    b'film'
    """
    return _each(_STRIP, input, object)


def _in_unicode(method: str, packed: bytes, count: int) -> bytes:
    try:
        texts = [getattr(text.decode(), method)() for text in callbacks.unpack(packed, count)]
    except UnicodeDecodeError as error:
        raise DataError(f"{error.object!r:.100} is not UTF-8") from None
    return callbacks.pack([text.encode() for text in texts])


_UNICODE_CASES = {method: Callback(partial(_in_unicode, method)) for method in ("lower", "upper")}


def _change_case(strings: Any, encoding: str, method: str, first_letter: str) -> Any:
    if checks.choice("encoding", encoding, ["", "utf-8"]):
        return callbacks.apply(_UNICODE_CASES[method], strings, leaves.STRING)
    return _each(_CASE, strings, object, first_letter=ord(first_letter))


@traceable
def lower(input: Any, encoding: str = "", name: str | None = None) -> Any:
    """Each string in lower case. Only ASCII letters change, unless `encoding` is "utf-8".

    >>> strings.lower(b"A Film")
    b'a film'
    """
    return _change_case(input, encoding, "lower", "A")


@traceable
def upper(input: Any, encoding: str = "", name: str | None = None) -> Any:
    """Each string in upper case. Only ASCII letters change, unless `encoding` is "utf-8".

    >>> strings.upper(b"A Film")
    b'A FILM'
    """
    return _change_case(input, encoding, "upper", "a")


@traceable
def length(input: Any, unit: str = "BYTE", name: str | None = None) -> Any:
    """The length of each string, as int32. `unit` is "BYTE" or "UTF8_CHAR".

    >>> strings.length(["é", "cat"], "UTF8_CHAR")
    array([1, 3], dtype=int32)
    """
    in_characters = checks.choice("unit", unit, ["BYTE", "UTF8_CHAR"]) != "BYTE"
    return _each(LENGTH, input, np.int32, in_characters=in_characters)


@traceable
def to_number(input: Any, out_type: Any = np.float32, name: str | None = None) -> Any:
    """Reads each string as `out_type`, a float or an integer of 32 or 64 bits.

    Other text, or an integer that does not fit, raises `DataError`.

    >>> strings.to_number([b"1.5", b"-2"])
    array([ 1.5, -2. ], dtype=float32)
    """
    return _each(
        TO_NUMBER, input, checks.choice("out_type", as_dtype(out_type).name, _NUMBER_TYPES)
    )


@traceable
def to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Any:
    """Hashes each string to an int64 below `num_buckets`, as TensorFlow does, on any machine.

    An integer is hashed as its decimal digits, as by Keras's `Hashing`.

    >>> strings.to_hash_bucket_fast([b"Oslo", b"Lima"], 100)
    array([78, 82])
    """
    buckets = checks.integer("num_buckets", num_buckets, at_least=1)
    return _each(HASH, as_keys("input", input), INT64, buckets=buckets)


@traceable
def split(
    input: Any,
    sep: Any = None,
    maxsplit: int = -1,
    name: str | None = None,
    *,
    length: int | None = None,
) -> Any:
    """The parts between each `sep`, or between runs of white space, along a new last axis.

    It splits at most `maxsplit` times, unless that is negative. `length` cuts the new axis, or pads
    it with `b""`. Without one, an array of strings gives an `object` array of arrays, in Python.

    >>> strings.split(b"a fine film", length=4)
    array([b'a', b'fine', b'film', b''], dtype=object)
    """
    strings = as_strings("input", input)
    separator = constant_text("sep", b"" if sep is None else sep)
    width = checks.optional_integer("length", length, at_least=0, at_most=2**32)
    shape = shape_of(strings)
    if len(shape) == leaves.MAX_RANK:
        raise ValueError(f"input may have at most {leaves.MAX_RANK - 1} dimensions")
    if shape and width is None:
        if current_path() is not None:
            raise Untraceable("`split` of an array is ragged; give it length=")
        return leaves.object_array(
            [split(text, sep, maxsplit) for text in strings.flat], strings.shape
        )
    most = max(-1, checks.integer("maxsplit", maxsplit))
    return call(_SPLIT, strings, separator=separator, max_splits=most, length=width)[0]


def _join_last_axis(strings: Any, separator: Any) -> Any:
    strings, between = as_strings("inputs", strings), constant_text("separator", separator)
    return call(JOIN, strings, separator=between)[0]


@traceable
def join(inputs: Sequence[Any], separator: Any = "", name: str | None = None) -> Any:
    """Joins a list of strings, or of arrays of them position by position, with `separator`.

    >>> strings.join([b"photos", b"cat.jpg"], "/")
    b'photos/cat.jpg'
    """
    if not isinstance(inputs, list | tuple):
        return reduce_join(inputs, 0, separator=separator)
    if not inputs:
        raise ValueError("inputs is empty")
    parts = [as_strings("each of inputs", part) for part in inputs]
    widest = max(parts, key=lambda part: rank_of(part))
    return _join_last_axis(
        np.stack([np.broadcast_to(p, widest.shape) for p in parts], -1), separator
    )


@traceable
def reduce_join(
    inputs: Any,
    axis: int | None = None,
    keepdims: bool = False,
    separator: Any = "",
    name: str | None = None,
) -> Any:
    """Joins the strings along `axis` of an array, or by default all of them, with `separator`.

    With `keepdims`, the joined axes stay, with size 1.

    >>> strings.reduce_join([b"a", b"fine", b"film"], separator=" ")
    b'a fine film'
    """
    strings = as_strings("inputs", inputs)
    rank, axis = rank_of(strings), checks.optional_integer("axis", axis)
    moved = strings.reshape(-1) if axis is None else np.moveaxis(strings, axis, -1)
    joined = _join_last_axis(moved, separator)
    if not checks.flag("keepdims", keepdims):
        return joined
    return np.expand_dims(
        as_strings("inputs", joined), tuple(range(rank)) if axis is None else axis
    )
