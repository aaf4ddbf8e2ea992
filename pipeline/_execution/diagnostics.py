"""Warnings about speed, and about data that was untidy but could be read."""

import threading
import warnings

from .._base.errors import printable
from .._plan.logical.history import StageHistory
from .._plan.logical.maps import FunctionNode
from .._plan.logical.node import Node
from .._plan.physical.info import StageInfo
from .._runtime.core.run import Run

#: Seconds that a stage may spend in Python before it is worth a warning.
PATIENCE = 5.0
_SHARE_OF_THE_CONSUMER = 0.5
#: Behind a prefetch, a stage keeps the consumer waiting only if its thread never rests.
_SHARE_OF_A_FEEDER = 0.95


def warn_of_capped_threads(label: str, calls: int, threads: int) -> None:
    message = f"{label} has num_parallel_calls={calls}, but Options(threads={threads}) caps it"
    warnings.warn(printable(message), stacklevel=2)


def warn_of_slow_python(history: StageHistory, info: StageInfo, share: float) -> None:
    feeds = threading.current_thread().name.startswith("pipeline-")
    least = _SHARE_OF_A_FEEDER if feeds else _SHARE_OF_THE_CONSUMER
    if history.has_warned_of_speed or share < least:
        return
    history.has_warned_of_speed = True
    why = f" ({info.why_python})" if info.why_python else ""
    message = (
        f"{info.label} runs as Python on one thread{why}, and has taken {share:.0%} of the "
        f"time; make it compile, or give it num_parallel_calls if it releases the GIL"
    )
    warnings.warn(printable(message), stacklevel=2)


def _decode_warning(root: Node, run: Run) -> str | None:
    """Given once for a function, whose program remembers it in every dataset that uses it."""
    if (warning := run.decode_warning) is None:
        return None
    histories = [node.history for node in root.walk() if isinstance(node, FunctionNode)]
    if any(history.has_warned_of_data for history in histories):
        return None
    for history in histories:
        history.has_warned_of_data = True
    where = f", in {warning[1]}" if warning[1] else ""
    return printable(f"{warning[0]}{where}; no pixel is lost, and others like it are not reported")


def final_warnings(root: Node, run: Run) -> list[str]:
    """For when an iteration has stopped."""
    counted = (report() for report in run.reports)
    return list(filter(None, [*counted, _decode_warning(root, run)]))
