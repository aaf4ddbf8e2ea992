"""`executor="process"`, for the nodes that call a Python function."""

from collections.abc import Callable
from typing import Any

from .. import _checks
from .._checks import AUTOTUNE
from .._plan.planner import Planner
from .peeking import KeptResults


class Processes:
    def __init__(self) -> None:
        from .._workers.crew import Crew  # which needs an extra

        self._crew = Crew()

    def calling(
        self, function: Callable[..., Any], label: str, kept: KeptResults, plan: Planner
    ) -> Callable[[int, bool], tuple[Callable[..., Any], Any]]:
        """As a Stage's `in_processes`."""
        from .._workers.calls import Calls

        run, is_peeking = plan.run, plan.peeking

        def in_processes(count: int, is_batched_next: bool) -> tuple[Callable[..., Any], Any]:
            calls = Calls(self._crew, function, label, count, run, wants_arrays=is_batched_next)
            many = None if is_peeking else kept.around_many(calls.many)
            return kept.around(calls.one, peeking=is_peeking), many

        return in_processes


def checked(num_parallel_calls: Any, executor: Any) -> tuple[int | None, Processes | None]:
    calls = _checks.parallelism("num_parallel_calls", num_parallel_calls)
    if _checks.choice("executor", executor, ["thread", "process"]) == "thread":
        return calls, None
    return calls or AUTOTUNE, Processes()
