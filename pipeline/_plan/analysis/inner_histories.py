"""Lets the datasets that `interleave` opens share traces and programs.

Each such dataset has new nodes, and often new function objects. Two functions can share a history
if they have the same code, globals, defaults and closure. A trace's guard covers the rest.
"""

from collections.abc import Hashable
from functools import partial
from operator import is_
from types import FunctionType, MethodType
from typing import Any

from ..._compiler.frontend.allowlist import is_constant
from ..._compiler.frontend.proxies import cell_contents
from ..._compiler.frontend.trace import NotTraced
from ..logical.history import StageHistory
from ..logical.maps import FunctionNode

_MOST_FUNCTIONS, _MOST_VARIANTS = 256, 16
#: A longer string or tuple counts by its identity, so that its size costs nothing.
_LONGEST_COMPARED = 256


class _Parts:
    """A callable, taken apart."""

    def __init__(self, function: Any) -> None:
        #: Its code, and the types of its values.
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
        elif kind is FunctionType:
            self._seen[id(value)] = len(self._seen)
            self.outline.append(value.__code__)
            self.objects += (value.__code__, value.__globals__)
            keywords = tuple((value.__kwdefaults__ or {}).items())
            self._add((value.__defaults__, keywords, *map(cell_contents, value.__closure__ or ())))
        elif kind is partial:
            self._add((value.func, value.args, tuple(value.keywords.items())))
        elif kind is MethodType:
            self._add((value.__func__, value.__self__))
        else:
            self.objects.append(value)


def _inherit_failures(history: StageHistory, earlier: StageHistory) -> None:
    """Other values of the same types seldom make a function compile, and Python is always right."""
    history.is_inspected |= earlier.is_inspected
    for spec, trace in list(earlier.traces.items()):
        if isinstance(trace.outcome, NotTraced):
            history.traces.setdefault(spec, trace)


def shared_history(node: FunctionNode, known: dict[Hashable, Any]) -> StageHistory:
    """`known` is the `inner` of the outermost `interleave`'s history."""
    parts = _Parts(node.function)
    key: Any = type(node), node.unpacks, node.contents(), *parts.outline
    variants: dict[tuple[str, ...], StageHistory]
    objects, variants, latest = known.get(key) or ((), {}, None)
    # Only the latest objects are kept, since each dataset may capture a large array of its own.
    are_same = len(objects) == len(parts.objects) and all(map(is_, objects, parts.objects))
    if not are_same or len(variants) >= _MOST_VARIANTS:
        variants = {}
    if (history := variants.get(constants := tuple(parts.constants))) is None:
        history = variants[constants] = StageHistory()
        if latest is not None:
            _inherit_failures(history, latest)
    if len(known) >= _MOST_FUNCTIONS:
        known.clear()
    known[key] = parts.objects, variants, history
    return history
