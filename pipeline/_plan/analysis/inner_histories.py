"""Lets the datasets that `interleave` opens share traces and programs.

Each such dataset has new nodes, and often new function objects. Two functions can share a history
if they have the same code, globals, defaults and closure. A trace's guard covers the rest.
"""

from collections.abc import Hashable
from functools import partial
from operator import is_
from types import CodeType, FunctionType, MethodType
from typing import Any

from ..._compiler.frontend.allowlist import is_constant
from ..._compiler.frontend.proxies import cell_contents, is_local_function
from ..._compiler.frontend.trace import NotTraced
from ..logical.history import StageHistory
from ..logical.maps import FunctionNode, Interleave

_MOST_FUNCTIONS, _MOST_VARIANTS = 256, 16
#: A longer string or tuple counts by its identity, so that its size costs nothing.
_LONGEST_COMPARED = 256


class _Parts:
    """A callable, taken apart."""

    def __init__(self, function: Any, *, opens_helpers: bool) -> None:
        """Without `opens_helpers`, the local functions that it captured count by identity."""
        self._opens_helpers = opens_helpers
        self.codes: list[CodeType] = []
        #: The types of its values.
        self.outline: list[Any] = []
        self.constants: list[str] = []
        #: The other values, which count by identity.
        self.objects: list[Any] = []
        self._seen: dict[int, int] = {}
        self._add(function)

    def _add(self, value: Any) -> None:
        kind = type(value)
        self.outline.append(kind)
        if kind in (str, bytes, tuple) and len(value) > _LONGEST_COMPARED:
            self.outline.append(None)
            self.objects.append(value)
        elif is_constant(value):
            self.constants.append(repr(value))
        elif kind is tuple:
            self.outline.append(len(value))
            for item in value:
                self._add(item)
        elif kind is FunctionType and id(value) in self._seen:
            self.outline.append(self._seen[id(value)])
        elif is_local_function(value) and (self._opens_helpers or not self._seen):
            self._seen[id(value)] = len(self._seen)
            self.codes.append(value.__code__)
            self.objects += (value.__code__, value.__globals__)
            keywords = tuple((value.__kwdefaults__ or {}).items())
            self._add((value.__defaults__, keywords, *map(cell_contents, value.__closure__ or ())))
        elif kind is partial:
            self._add((value.func, value.args, tuple(value.keywords.items())))
        elif kind is MethodType:
            self._add((value.__func__, value.__self__))
        else:
            self.outline.append(value.__code__ if kind is FunctionType else None)
            self.objects.append(value)


def captured_objects(value: Any) -> list[Any]:
    """What tells one function, or tuple of values, from another, other than constants."""
    return _Parts(value, opens_helpers=True).objects


def _inherit_failures(history: StageHistory, earlier: StageHistory) -> None:
    """Other values of the same types seldom make a function compile, and Python is always right."""
    history.is_inspected |= earlier.is_inspected
    for spec, trace in list(earlier.traces.items()):
        if isinstance(trace.outcome, NotTraced):
            history.traces.setdefault(spec, trace)


def shared_history(node: FunctionNode, height: int, known: dict[Hashable, Any]) -> StageHistory:
    """`height` is the node's distance from its source. `known` is the `inner` of the outermost
    `interleave`'s history. For each place in the code it keeps only the latest dataset's objects,
    since each dataset may capture a large array of its own."""
    # A template calls the very functions that it was traced with, whose closures may yet change.
    parts = _Parts(node.function, opens_helpers=not isinstance(node, Interleave))
    place: Any = type(node), height, *parts.codes
    outline = node.unpacks, node.contents(), parts.outline
    variants: dict[tuple[str, ...], StageHistory]
    last_outline, objects, variants, latest = known.get(place) or (None, (), {}, None)
    is_alike = outline == last_outline
    if not (is_alike and all(map(is_, objects, parts.objects))) or len(variants) >= _MOST_VARIANTS:
        variants = {}
    if (history := variants.get(constants := tuple(parts.constants))) is None:
        history = variants[constants] = StageHistory()
        if is_alike and latest is not None:
            _inherit_failures(history, latest)
    if len(known) >= _MOST_FUNCTIONS:
        known.clear()
    known[place] = outline, parts.objects, variants, history
    return history
