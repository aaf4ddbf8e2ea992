"""What a stage read when it was planned, so that a later change can be noticed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._compiler.frontend.trace import Traced


class Capture(NamedTuple):
    #: The nodes that read it. With none, the pass cannot be planned anew from where it is.
    nodes: Sequence[Any]
    has_changed: Callable[[], bool]
    #: Makes the running stage take the change, for the rows that it has yet to compute.
    renew: Callable[[], None]


def of_traces(
    nodes: Sequence[Any], traces: Sequence[Traced], retrace: Callable[[], list[Traced]]
) -> list[Capture]:
    """One, or none if nothing can change. `retrace` renews the stage, and gives its traces."""
    current = list(traces)

    def renew() -> None:
        current[:] = retrace()

    capture = Capture(nodes, lambda: not all(t.guard.values_hold() for t in current), renew)
    return [capture] if any(traced.guard.has_values for traced in traces) else []
