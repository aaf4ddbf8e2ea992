"""`pipeline.profile`."""

import copy
import math
import os
import threading
import time
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Any, Self, cast

from .._base import checks
from .._execution.iterator import is_recording, record_with
from .._plan.logical.node import Node, node_of
from .recording import Recording
from .stages import Measurements
from .trial import Trial

_SECONDS_UNLESS_TOLD = 10


class Profile:
    """What `profile` returns. As a `with` block, it has its results once the block has ended.

    Print it, or show it in a notebook, for each stage's figures, the bottleneck and advice.
    """

    def __init__(self) -> None:
        self._recording: Recording | None = None
        self._prober: threading.Thread | None = None
        self._results: Measurements | None = None

    def _start(self) -> Recording:
        if self._recording is not None:
            raise RuntimeError("a profile can be taken only once; call profile() again")
        self._recording = Recording()
        probe = self._recording.probe_the_gil
        self._prober = threading.Thread(target=probe, name="pipeline-profile", daemon=True)
        self._prober.start()
        return self._recording

    def _stop(self) -> None:
        assert self._recording is not None and self._prober is not None
        self._results = self._recording.stop()
        self._prober.join()

    def __enter__(self) -> Self:
        if is_recording():
            raise RuntimeError("another profile is already on")
        record_with(self._start())
        return self

    def __exit__(self, *exception: object) -> None:
        record_with(None)
        self._stop()

    @property
    def _measured(self) -> Measurements:
        if self._results is None:
            raise RuntimeError("a profile has its results once its `with` block has ended")
        return self._results

    @cached_property
    def _summary(self) -> dict[str, Any]:
        from .summary import summarise

        return summarise(self._measured)

    def to_dict(self) -> dict[str, Any]:
        """The whole report, as plain data that survives JSON.

        It has `seconds`, and a list of `datasets`. Each of those has:

        - `passes`, `steps` and `seconds`; `wait_seconds`, for which the consumer waited; and
          `start_seconds`, the part of that for the first element of a pass.
        - `stages`, sources first, each with `name`, `level` (of nesting), `runs_as`, `elements`,
          `cpu_seconds`, `wall_seconds`, `bytes_held` and `tuned`.
        - `bottleneck`, with `stage` (None if the input keeps up), `text`, and a `cause` of
          "consumer", "waiting", "gil" or "computing".
        - `advice`, the best first, each with `kind`, `stage`, `text`, `gain` (how many times as
          fast that change alone should make the loop) and `bytes` (that a cache would hold).

        >>> list(pipeline.profile(Dataset.range(100).batch(10)).to_dict())
        ['seconds', 'datasets']
        """
        return copy.deepcopy(self._summary)

    def __repr__(self) -> str:
        from .tables import text

        return "<Profile, not yet finished>" if self._results is None else text(self._summary)

    def _repr_html_(self) -> str | None:
        from .tables import notebook

        return None if self._results is None else notebook(self._summary)

    def plot(self, path: str | os.PathLike[str] | None = None, *, axes: Any = None) -> None:
        """Draws when each stage and the training loop were at work. It needs Matplotlib.

        Give either a `path`, whose suffix chooses the format, or Matplotlib `axes` to draw on.

        >>> pipeline.profile(Dataset.range(100).batch(10)).plot("timeline.png")
        >>> io.read_file("timeline.png")[1:4]
        b'PNG'
        """
        from . import timeline

        if (path is None) == (axes is None):
            raise TypeError("give plot either a path or axes")
        if axes is None:
            timeline.plot(self._measured, checks.path("path", path))
        else:
            timeline.draw(self._measured, axes)

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes what each thread did as JSON, for Perfetto or chrome://tracing.

        >>> pipeline.profile(Dataset.range(100).batch(10)).save_trace("trace.json")
        >>> b"traceEvents" in io.read_file("trace.json")
        True
        """
        from . import timeline

        timeline.save_trace(self._measured, checks.path("path", path))


def node_under(dataset: Any, name: str) -> Node:
    """A loader, such as `as_torch` gives, stands for what it reads on this rank."""
    plan = getattr(dataset, "_current_plan", None)
    return node_of(dataset, name) if plan is None else cast(Node, plan().node)


def run_trial(
    node: Node, steps: int | None, step_time: float, on_element: Callable[[Any], None] | None = None
) -> Profile:
    result = Profile()
    deadline = time.monotonic() + (_SECONDS_UNLESS_TOLD if steps is None else math.inf)
    elements = Trial(node, result._start())
    try:
        for element in islice(elements, steps):
            if on_element is not None:
                on_element(element)
            if step_time:
                time.sleep(step_time)
            if time.monotonic() > deadline:
                break
    finally:
        result._stop()
        elements.close()
    return result


def profile(dataset: Any = None, steps: int | None = None, *, step_time: float = 0) -> Profile:
    """Finds where the time goes, and returns a report to print.

    `with profile() as p:` watches every dataset that is read in the block, and the loop that reads
    it. Such blocks do not nest.

    `profile(dataset)` reads a dataset, or a loader's, by itself, without using up an epoch: for one
    pass, but no more than `steps` elements, or if that is not given 10 seconds. It sleeps
    `step_time` seconds after each element, in place of a training step.

    >>> with pipeline.profile() as measured:
    ...     total = sum(Dataset.range(1000).map(lambda x: x * 2))
    >>> "map(<lambda>)" in str(measured)
    True
    """
    count = checks.optional_integer("steps", steps, at_least=1)
    pause = checks.seconds("step_time", step_time)
    if dataset is not None:
        return run_trial(node_under(dataset, "dataset"), count, pause)
    if count is not None or pause:
        raise TypeError("steps and step_time need a dataset; `with profile():` takes neither")
    return Profile()
