"""What a stage read when it was planned, so that a later change can be noticed."""

from collections.abc import Callable, Sequence
from operator import is_
from types import BuiltinFunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from .._compiler.frontend.known import is_constant
from .._compiler.frontend.state import is_traceable
from .._compiler.frontend.trace import Binding, Traced

#: A larger array is read in place, so a sample will do to notice that all of it was replaced.
_LARGEST_COMPARED, _SAMPLED = 1 << 20, 4096
_FIXED = (ModuleType, BuiltinFunctionType, np.ufunc, type(np.sum))


class Capture(NamedTuple):
    #: The nodes that read it. With none, the pass cannot be planned anew from where it is.
    nodes: Sequence[Any]
    has_changed: Callable[[], bool]
    #: Makes the running stage take the change, for the rows that it has yet to compute.
    renew: Callable[[], None]


def _is_same(now: Any, before: Any) -> bool:
    if now is before:
        return True
    return type(now) is type(before) and is_constant(now) and repr(now) == repr(before)


def _contents(container: Any) -> Sequence[Any]:
    if not isinstance(container, np.ndarray):
        return [*container, *container.values()] if isinstance(container, dict) else [*container]
    is_whole = container.nbytes <= _LARGEST_COMPARED
    return (container if is_whole else container.flat[:: container.size // _SAMPLED]).tobytes()


def _has_same_contents(container: Any, before: Sequence[Any]) -> bool:
    now = _contents(container)
    if isinstance(now, bytes) or len(now) != len(before):
        return now == before
    return all(map(is_, now, before)) or all(map(_is_same, now, before))


def _may_change(binding: Binding) -> bool:
    value = binding[2]
    is_ours = type(value).__name__ in ("function", "type") and is_traceable(value)
    return not (issubclass(type(value), _FIXED) or is_ours)


class _Snapshot:
    def __init__(self, traces: Sequence[Traced]) -> None:
        self.take(traces)

    def take(self, traces: Sequence[Traced]) -> None:
        self.bindings = [each for t in traces for each in filter(_may_change, t.bindings)]
        self.containers = [(each, _contents(each)) for t in traces for each in t.containers]

    def has_changed(self) -> bool:
        return not (
            all(_is_same(read(), before) for _, read, before in self.bindings)
            and all(_has_same_contents(*pair) for pair in self.containers)
        )


def of_traces(
    nodes: Sequence[Any], traces: Sequence[Traced], retrace: Callable[[], list[Traced]]
) -> list[Capture]:
    """One, or none if nothing can change. `retrace` renews the stage, and gives its traces."""
    snapshot = _Snapshot(traces)
    capture = Capture(nodes, snapshot.has_changed, lambda: snapshot.take(retrace()))
    return [capture] if snapshot.bindings or snapshot.containers else []
