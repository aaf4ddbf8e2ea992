"""A loader's state: its iterator's, in a form that any rank can load. docs/formats.md has more."""

from collections.abc import Mapping
from typing import Any

from .._graph.node import Node
from .._graph.positions import holds_rows, position_after, rows_before
from .._graph.reading import Divided
from .._iterator import Bookmark, lower
from .._resume import state as states
from .agreement import without_shard_numbers
from .passes import AdapterPass

FORMAT = "pipeline-loader"
VERSION = 1


def save(elements: AdapterPass, mark: Bookmark | None) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "iterator": elements._state_at(mark)}


def _is_another_ranks(saved: list[str], root: Node) -> bool:
    """Among the same number."""
    stages, graph = states.stages_of(root), states.graph_of(root)
    if saved == graph or len(saved) != len(graph):
        return False
    own_files: set[Node] = set()
    for then, now, node in zip(saved, graph, stages):
        if isinstance(node, Divided) and then != now and then.endswith(f", {node.count})"):
            own_files.update(node.walk())
    pairs = zip(without_shard_numbers(saved), without_shard_numbers(graph), stages)
    return all(then == now or node in own_files for then, now, node in pairs)


def _for_this_rank(saved: states.State, elements: AdapterPass) -> states.State:
    """Lightning keeps only rank 0's state. Where that cannot stand for ours, its steps do."""
    plan, position, seeds = elements.plan, saved.position, saved.seeds
    if position is not None and (holds_rows(position) or not plan.moves_in_step):
        position = position_after(plan.node, rows_before(position))
    if not plan.is_sharded_here:
        ledger = elements._new_ledger()
        lower(plan.node, ledger)
        seeds = [
            theirs if randomness in ledger.agreed else [*ours[:2], theirs[2]]
            for randomness, ours, theirs in zip(ledger.takers, ledger.taken, seeds)
        ]
    data = saved.data if plan.is_sharded_here else ()
    return states.State(states.graph_of(plan.node), seeds, position, data)


def load(elements: AdapterPass, data: Any) -> bool:
    """Returns whether the saved pass had ended."""
    states.check_format(data, FORMAT, VERSION)
    saved = states.from_dict(data.get("iterator"))
    if _is_another_ranks(saved.graph, elements.plan.node):
        saved = _for_this_rank(saved, elements)
    elif elements.ranks and not elements.plan.is_sharded_here:  # each may have data of its own
        saved = saved._replace(data=())
    elements._load(saved)
    return saved.position is None
