"""What a user would want to hear about a stage that runs slowly."""

import threading
import warnings

import numpy as np

from .._runtime.core.transform import Fallbacks
from .._types.spec import Spec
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
    """What one stage remembers between passes, so that it warns and is checked once."""

    #: How it last ran, if it was traced only once its first element had arrived.
    late_outcome: str | None = None
    #: Of its last pass.
    fallbacks: Fallbacks | None = None
    is_inspected = is_safe_on_threads = False
    _has_named_slowness = False

    def count_fallbacks(self) -> Fallbacks:
        self.fallbacks = Fallbacks()
        return self.fallbacks

    def on_fallbacks(self) -> list[str]:
        redone, rows = self.fallbacks.counts if self.fallbacks else (0, 0)
        note = f"last time Python did {redone} of {max(rows, redone)} elements that it could not"
        return [note] if redone else []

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
