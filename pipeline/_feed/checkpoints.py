"""A loader's state: its iterator's, in a form that any rank can load. docs/formats.md has more."""

from typing import Any

from .._graph.positions import holds_rows, position_after, rows_before
from .._iterator import Bookmark, lower
from .._resume import state as states
from .._resume.shards import is_another_ranks
from .passes import AdapterPass

FORMAT = "pipeline-loader"
VERSION = 1


def save(elements: AdapterPass, mark: Bookmark | None) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "iterator": elements._state_at(mark)}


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
    return states.State(elements._graph().signatures, seeds, position, data)


def load(elements: AdapterPass, data: Any) -> bool:
    """Returns whether the saved pass had ended."""
    states.check_format(data, FORMAT, VERSION)
    saved = states.from_dict(data.get("iterator"))
    if is_another_ranks(saved.graph, elements._graph()):
        saved = _for_this_rank(saved, elements)
    elif elements.ranks and not elements.plan.is_sharded_here:  # each may have data of its own
        saved = saved._replace(data=())
    elements._load(saved)
    return saved.position is None
