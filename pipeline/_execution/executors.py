"""`executor="process"`, for the nodes that call a Python function."""

from collections.abc import Callable
from typing import Any

from .._base import checks
from .._base.checks import AUTOTUNE
from .._plan.captures import Capture
from .._plan.logical.node import Node
from .._plan.piece import Batching
from .._plan.planner import Planner
from .._runtime.core.leaves import as_element, is_tensor
from .._runtime.core.structure import flatten
from .._types.stacking import as_array, without_tensor
from .peeking import KeptResults


def _as_batched(leaf: Any, batching: Batching) -> Any:
    if is_tensor(leaf):
        return leaf if batching.keeps_tensors else without_tensor(leaf)
    array = None if type(leaf) in (int, float, bytes) else as_array(leaf)
    return leaf if array is None else array


def _with_arrays(result: Any, batching: Batching) -> Any:
    """Leaves become what `batch` would make of them, so that it stacks natively."""
    structure, leaves = flatten(as_element(result) if type(result) is list else result)
    return structure.pack(_as_batched(leaf, batching) for leaf in leaves)


class Processes:
    def __init__(self) -> None:
        from .._workers.processes.pool import ProcessPool  # which needs an extra

        self._crew = ProcessPool()

    def calling(
        self, function: Callable[..., Any], node: Node, kept: KeptResults, plan: Planner
    ) -> Callable[[int, Batching | None], tuple[Callable[..., Any], Any]]:
        """As a Stage's `in_processes`."""
        from .._workers.processes.calls import Calls
        from .._workers.processes.fork_server import Work

        work, run = Work(function, _with_arrays, plan.run.error_state), plan.run
        label, is_peeking, captures = node.label, plan.peeking, plan.is_watching and plan.captures

        def in_processes(count: int, batching: Batching | None) -> tuple[Callable[..., Any], Any]:
            calls = Calls(self._crew, work, label, count, run, batching)
            if isinstance(captures, list):
                captures.append(Capture([node], calls.has_changed, calls.renew))
            many = None if is_peeking else kept.around_many(calls.many)
            return kept.around(calls.one, peeking=is_peeking), many

        return in_processes


def checked(num_parallel_calls: Any, executor: Any) -> tuple[int | None, Processes | None]:
    calls = checks.parallelism("num_parallel_calls", num_parallel_calls)
    if checks.choice("executor", executor, ["thread", "process"]) == "thread":
        return calls, None
    return calls or AUTOTUNE, Processes()
