"""What a user would want to hear about a stage that runs, but slowly or not as they meant."""

import threading
import warnings

import numpy as np

from .._spec import Spec
from .report import Line, printable

#: Seconds that a stage may spend in Python before it is worth a warning.
PATIENCE = 5.0
_SHARE_OF_THE_CONSUMER = 0.5
#: Behind a prefetch, a stage keeps the consumer waiting only if its thread never rests.
_SHARE_OF_A_FEEDER = 0.95


def _float64_leaves(spec: Spec | None) -> list[str]:
    leaves = zip(spec.structure.paths(), spec.leaves) if spec else ()
    return [f"element{path}" for path, leaf in leaves if leaf.dtype == np.float64]


def on_float64(before: Spec | None, after: Spec) -> list[str]:
    """A note for the stage that brings in float64, which is twice the work of float32."""
    found = _float64_leaves(after)
    if len(found) <= len(_float64_leaves(before)):
        return []
    return [f"gives float64 in {', '.join(found)}, where models mostly want float32"]


def on_fewer_threads(label: str, calls: int, threads: int) -> None:
    message = f"{label} has num_parallel_calls={calls}, but Options(threads={threads}) caps it"
    warnings.warn(printable(message), stacklevel=2)


class Advice:
    """Warns once about one stage."""

    #: How it last ran, if it was traced only once its first element had arrived.
    late_outcome: str | None = None
    _has_named_slowness = _has_named_mistake = False

    def on_mistake(self, line: Line) -> None:
        if line.has_mistake and not self._has_named_mistake:
            self._has_named_mistake = True
            warnings.warn(printable(f"in {line.label}, {line.why_python}"), stacklevel=2)

    def on_slow(self, line: Line, share: float) -> None:
        feeds = threading.current_thread().name.startswith("pipeline-")
        least = _SHARE_OF_A_FEEDER if feeds else _SHARE_OF_THE_CONSUMER
        if self._has_named_slowness or share < least:
            return
        self._has_named_slowness = True
        why = f" ({line.why_python})" if line.why_python else ""
        message = (
            f"{line.label} runs as Python on one thread{why}, and has taken {share:.0%} of the "
            f"time; make it compile, or give it num_parallel_calls if it releases the GIL"
        )
        warnings.warn(printable(message), stacklevel=2)
