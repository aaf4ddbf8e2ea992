"""`executor="process"`."""

from collections.abc import Callable
from typing import Any

from ..._plan.logical.indexable import Indexable
from ..._plan.logical.maps import FunctionNode
from ..._plan.physical.operators import Apply, Batching
from ..._runtime.core.leaves import as_element, is_tensor
from ..._runtime.core.structure import flatten
from ..._types.stacking import as_array, without_tensor
from ..iteration import Capture, Context


def _as_batched(leaf: Any, batching: Batching) -> Any:
    if is_tensor(leaf):
        return leaf if batching.keeps_tensors else without_tensor(leaf)
    array = None if type(leaf) in (int, float, bytes) else as_array(leaf)
    return leaf if array is None else array


def _with_arrays(result: Any, batching: Batching) -> Any:
    """Leaves become what `batch` would make of them, so that it stacks natively."""
    structure, leaves = flatten(as_element(result) if type(result) is list else result)
    return structure.pack(_as_batched(leaf, batching) for leaf in leaves)


def in_processes(
    function: Callable[..., Any], operator: Apply, context: Context
) -> tuple[Callable[..., Any], Any]:
    """What stands in for `function`: for one row, and for many at once, as a Step takes them."""
    from ..._workers.processes.calls import Calls  # which needs an extra
    from ..._workers.processes.fork_server import Work

    (stage,), run = operator.stages, context.run
    node = stage.node
    assert isinstance(node, FunctionNode | Indexable) and node.processes is not None
    work = Work(function, _with_arrays, run.error_state)
    calls = Calls(node.processes, work, node.label, operator.processes, run, operator.batching)
    if (captures := context.captures_for(stage.use)) is not None:
        captures.append(Capture([node], lambda _: calls.has_changed(), calls.renew))
    many = None if context.is_peeking else node.kept.around_many(calls.many)
    return node.kept.around(calls.one, peeking=context.is_peeking), many
