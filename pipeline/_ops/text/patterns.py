"""Regular expressions, by PyArrow's copy of RE2, which is TensorFlow's engine too."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..._base import checks
from ..._base.optional import require
from ..._compiler.frontend.rules.loops import BOOL
from ..._compiler.frontend.state import traceable
from ..._runtime.core import leaves
from ..._runtime.core.callback import Callback
from . import callbacks
from .common import constant_text


def _compute(function: str, packed: bytes, count: int, **options: Any) -> Any:
    arrow, compute = (
        require(name, "a regular expression") for name in ("pyarrow", "pyarrow.compute")
    )
    whole, start = arrow.py_buffer(packed), callbacks.OFFSET_BYTES * (count + 1)
    texts = arrow.Array.from_buffers(
        arrow.large_string(), count, [None, whole[:start], whole[start:]]
    )
    return getattr(compute, function)(texts, **options)


def _replace(pattern: bytes, rewrite: bytes, packed: bytes, count: int) -> bytes:
    result = _compute(
        "replace_substring_regex", packed, count, pattern=pattern, replacement=rewrite
    )
    _, bounds, text = result.buffers()
    offsets = np.frombuffer(bounds, np.int64, count + 1)
    return b"".join((offsets.tobytes(), text[: offsets[-1]]))


def _match(pattern: bytes, packed: bytes, count: int) -> bytes:
    matches = _compute("match_substring_regex", packed, count, pattern=pattern)
    return matches.to_numpy(zero_copy_only=False).tobytes()  # type: ignore[no-any-return]


@lru_cache(maxsize=256)
def _checked(function: Any, *arguments: bytes) -> Callback:
    bound = partial(function, *arguments)
    try:
        bound(callbacks.pack([b""]), 1)
    except ValueError as error:
        raise ValueError(f"RE2 refuses {' and '.join(map(repr, arguments))}: {error}") from None
    return Callback(bound)


def _only_first(pattern: bytes, rewrite: bytes) -> tuple[bytes, bytes]:
    """Anchors the pattern to replace once. Arrow's own limit ignores the text around a match."""
    pieces = rewrite.split(b"\\\\")
    for number in reversed(range(10)):
        if number > 7 and any(b"\\%d" % number in piece for piece in pieces):
            raise ValueError("with replace_global=False, rewrite may use groups up to \\7")
        pieces = [piece.replace(b"\\%d" % number, b"\\%d" % (number + 2)) for piece in pieces]
    return rb"\A(\C*?)(%s)" % pattern, b"\\1" + b"\\\\".join(pieces)


@traceable
def regex_replace(
    input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: str | None = None
) -> Any:
    r"""Replaces each match of `pattern` by `rewrite`, in which `\1` is the first group.

    With `replace_global=False`, only the first match is replaced. The syntax is RE2's, and it needs
    PyArrow.

    >>> strings.regex_replace(b"fine<br/>film", "<[^>]*>", " ")
    b'fine film'
    """
    arguments = constant_text("pattern", pattern), constant_text("rewrite", rewrite)
    replace = _checked(_replace, *arguments)
    if not checks.flag("replace_global", replace_global):
        replace = _checked(_replace, *_only_first(*arguments))
    return callbacks.apply(replace, input, leaves.STRING)


@traceable
def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Any:
    """Whether the whole of each string matches `pattern`, in RE2's syntax. It needs PyArrow.

    >>> strings.regex_full_match([b"a.jpg", b"a.txt"], ".*[.]jpg")
    array([ True, False])
    """
    _checked(_match, given := constant_text("pattern", pattern))
    return callbacks.apply(_checked(_match, rb"\A(?:%s)\z" % given), input, BOOL)
