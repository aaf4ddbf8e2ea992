"""Parses the replacement of a pattern's `sub` once, where its engine would do so in Python."""

import re
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from ...._runtime.core.templates import Template

#: The start of a range of characters for private use.
_FIRST_MARK = 0xF0000


def engine_of(pattern: Any) -> Any:
    """The module that made the pattern."""
    return re if type(pattern) is re.Pattern else sys.modules["regex"]


def _parts(engine: Any, pattern: Any, replacement: str) -> list[str | int]:
    """Its texts and group numbers. The engine expands it for a match whose groups are marks."""
    names = {number: f"?P<{name}>" for name, number in pattern.groupindex.items()}
    groups = "".join(f"({names.get(1 + at, '')}.)" for at in range(pattern.groups))
    marks = "".join(chr(_FIRST_MARK + at) for at in range(1 + pattern.groups))
    pieces = re.split(f"([{marks}])", engine.match(f".(?={groups})", marks).expand(replacement))
    return [marks.index(piece) if at % 2 else piece for at, piece in enumerate(pieces) if piece]


@lru_cache(maxsize=256)
def _bound(pattern: Any, name: str, replacement: str | bytes) -> Callable[..., Any] | None:
    text = replacement.decode("latin-1") if isinstance(replacement, bytes) else replacement
    if "\\" not in text or "\\U" in text or ord(max(text)) >= _FIRST_MARK:
        return None
    engine = engine_of(pattern)
    try:
        parts: list[Any] = _parts(engine, pattern, text)
    except (engine.error, IndexError):  # which each row's own call then raises
        return None
    if isinstance(replacement, bytes):
        parts = [part.encode("latin-1") if type(part) is str else part for part in parts]
    return partial(getattr(pattern, name), Template(tuple(parts), replacement[:0]))


def with_template(pattern: Any, name: str, replacement: Any) -> Callable[..., Any] | None:
    """The method `sub` or `subn` with its first argument, if that makes it faster."""
    if type(replacement) is not type(pattern.pattern):
        return None
    is_re = type(pattern) is re.Pattern
    gains = sys.version_info < (3, 12) if is_re else type(replacement) is str
    return _bound(pattern, name, replacement) if gains else None
