"""Searches of text from the data for a pattern, and the matches that they give."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...._runtime.core.row_callback import Placeholder
from ..proxies import Proxy
from ..rules.fallbacks import leave_unless
from ..rules.pure_calls import quick_call, text_result
from ..rules.strings import is_text
from ..state import Untraceable
from ..tracer import value_of
from .templates import engine_of, with_template

_INT64 = np.dtype(np.int64)
#: Escapes, sets, the start of a group, its end with any quantifier that allows none, and `|`.
_TOKENS = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\((?:\?P?<?[!=(]?)?|\)(?:[?*]|\{[0,])?|\|", re.S
)
_CAPTURING = ("(", "(?P<", "(?<")


def _optional_groups(source: str | bytes) -> set[int]:
    """The groups that a match may leave out. A mistake here costs only speed."""
    optional: set[int] = set()
    # For each open group: its first number, the first inside it, and whether it has alternatives.
    opened, count = [(1, 1, False)], 0
    text = source.decode("latin-1") if isinstance(source, bytes) else source
    for token in (*_TOKENS.findall(text), ")"):
        if token[0] == "(":
            first, count = count + 1, count + (token in _CAPTURING)
            opened.append((first, count + 1, token[-1] in "!(" and token != "("))
        elif token == "|" and opened:
            opened[-1] = *opened[-1][:2], True
        elif token[0] == ")" and opened:
            first, inner, has_choice = opened.pop()
            if token != ")" or has_choice:
                optional.update(range(inner if token == ")" else first, count + 1))
    return optional


@dataclass(frozen=True)
class _Spans:
    """Gives the start and end of each group, with -1 for those that did not match."""

    search: Any
    no_match: tuple[tuple[int, int], ...]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        match = self.search(*args, **kwargs)
        return self.no_match if match is None else match.regs


class MatchProxy(Proxy):
    """For a match in text from the data."""

    __slots__ = ("_traced_pattern",)
    _traced_is_real = False

    def __init__(self, pattern: Any, text: Any, spans: tuple[Any, ...]) -> None:
        super().__init__(engine_of(pattern).match("", ""), "re.Match", holds=(text, spans))
        self._traced_pattern = pattern

    def _traced_get(self, attribute: str) -> Any:
        if attribute == "string":
            return self._traced_holds[0]
        if attribute not in _METHODS:
            raise Untraceable(f"`.{attribute}` of a match in text from the data")
        method = _METHODS[attribute]
        return Proxy(None, attribute, call=lambda *a, **k: method(self, *a, **k), holds=(self,))

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, group: Any) -> Any:
        return _text_of(self, group)


def _number(match: MatchProxy, group: Any) -> int:
    if type(group) not in (int, str):
        raise Untraceable("choosing a group of a match by a value of the data")
    number = match._traced_pattern.groupindex.get(group, group)
    if number not in range(1 + match._traced_pattern.groups):
        raise Untraceable(f"the group {group!r}, which the pattern does not have")
    return int(number)


def _span(match: MatchProxy, group: Any = 0, /) -> Any:
    return match._traced_holds[1][_number(match, group)]


def _text_of(match: MatchProxy, group: Any, default: Any = None) -> Any:
    start, end = _span(match, group)
    if _number(match, group) not in _optional_groups(match._traced_pattern.pattern):
        leave_unless(value_of(start >= 0))  # a branch would double the paths
    elif start < 0:
        return default
    return match._traced_holds[0][start:end]


def _group(match: MatchProxy, first: Any = 0, /, *others: Any) -> Any:
    texts = tuple(_text_of(match, group) for group in (first, *others))
    return texts if others else texts[0]


def _groups(match: MatchProxy, /, default: Any = None) -> tuple[Any, ...]:
    return tuple(_text_of(match, 1 + at, default) for at in range(match._traced_pattern.groups))


def _named_groups(match: MatchProxy, /, default: Any = None) -> dict[str, Any]:
    return {name: _text_of(match, name, default) for name in match._traced_pattern.groupindex}


_METHODS: dict[str, Any] = {
    "span": _span,
    "start": lambda match, group=0, /: _span(match, group)[0],
    "end": lambda match, group=0, /: _span(match, group)[1],
    "group": _group,
    "groups": _groups,
    "groupdict": _named_groups,
}


def _integer(index: int) -> Placeholder:
    return Placeholder(index, int, _INT64, ())


def call_on_data(pattern: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Calls a method of a real pattern. Each argument is traced or constant."""
    position = int(name in ("sub", "subn"))
    text = args[position] if position < len(args) else kwargs.get("string")
    if not is_text(text):
        raise Untraceable("searching anything but `str` or `bytes` for a pattern")
    if name == "finditer" or (name == "findall" and pattern.groups > 1):
        raise Untraceable("`finditer`, or `findall` with several groups, on text from the data")
    method, label = getattr(pattern, name), f"re.{name}"
    if name in ("match", "fullmatch", "search"):
        numbers = range(1 + pattern.groups)
        search = _Spans(method, tuple((-1, -1) for _ in numbers))
        template = tuple((_integer(2 * at), _integer(2 * at + 1)) for at in numbers)
        spans = quick_call(search, label, args, kwargs, template)
        return MatchProxy(pattern, text, spans) if spans[0][0] >= 0 else None
    # `regex` releases the GIL for each match, which is slow while another thread waits for that.
    if type(pattern) is not re.Pattern and len(args) <= position + 2:
        kwargs = {"concurrent": False, **kwargs}
    replacement = args[0] if args else kwargs.get("repl")
    if position and (bound := with_template(pattern, name, replacement)):
        method = bound
        args, kwargs = args[1:], {key: kwargs[key] for key in kwargs if args or key != "repl"}
    result = text_result(text, is_list=name in ("findall", "split"))
    return quick_call(
        method, label, args, kwargs, (result, _integer(1)) if name == "subn" else result
    )
