"""`executor="process"`, for the nodes that call a Python function."""

from collections.abc import Callable
from typing import Any

from .. import _checks
from .._checks import AUTOTUNE
from .._plan.planner import Planner
from .._runtime.structure import flatten
from .peeking import KeptResults
from .stacking import as_array


def _with_arrays(result: Any) -> Any:
    """Tensors and Pillow images become what `batch` would make of them, so it stacks natively."""
    structure, leaves = flatten(tuple(result) if type(result) is list else result)
    arrays = (leaf if type(leaf) in (int, float, bytes) else as_array(leaf) for leaf in leaves)
    return structure.pack(leaf if array is None else array for leaf, array in zip(leaves, arrays))


class Processes:
    def __init__(self) -> None:
        from .._workers.crew import Crew  # which needs an extra

        self._crew = Crew()

    def calling(
        self, function: Callable[..., Any], label: str, kept: KeptResults, plan: Planner
    ) -> Callable[[int, bool], tuple[Callable[..., Any], Any]]:
        """As a Stage's `in_processes`."""
        from .._workers.calls import Calls
        from .._workers.template import Work

        work, run, is_peeking = Work(function, _with_arrays), plan.run, plan.peeking

        def in_processes(count: int, is_batched_next: bool) -> tuple[Callable[..., Any], Any]:
            calls = Calls(self._crew, work, label, count, run, wants_arrays=is_batched_next)
            many = None if is_peeking else kept.around_many(calls.many)
            return kept.around(calls.one, peeking=is_peeking), many

        return in_processes


def checked(num_parallel_calls: Any, executor: Any) -> tuple[int | None, Processes | None]:
    calls = _checks.parallelism("num_parallel_calls", num_parallel_calls)
    if _checks.choice("executor", executor, ["thread", "process"]) == "thread":
        return calls, None
    return calls or AUTOTUNE, Processes()
