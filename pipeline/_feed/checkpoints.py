"""A loader's state: its iterator's, in a form that any rank can load. docs/formats.md has more."""

from collections.abc import Mapping
from typing import Any

from .. import _state
from .._iterator import lower
from .agreement import without_shard_numbers
from .passes import AdapterPass, Bookmark

FORMAT = "pipeline-loader"
VERSION = 1


def save(elements: AdapterPass, mark: Bookmark | None) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "iterator": elements.state_at(mark)}


def _holds_rows(position: Mapping[str, Any]) -> bool:
    return "rows" in position or any(map(_holds_rows, position.get("inputs", ())))


def _for_this_rank(saved: _state.State, elements: AdapterPass) -> _state.State:
    """Lightning keeps only rank 0's state. Where that cannot stand for ours, steps are replayed."""
    plan, position, seeds = elements.plan, saved.position, saved.seeds
    if position is not None and (_holds_rows(position) or not plan.moves_in_step):
        position = {"skip": _state.rows_before(position)}
    if not plan.is_sharded_here:
        ledger = elements._new_ledger()
        lower(plan.node, ledger)
        seeds = [
            theirs if randomness in ledger.agreed else [*ours[:2], theirs[2]]
            for randomness, ours, theirs in zip(ledger.takers, ledger.taken, seeds)
        ]
    return _state.State(elements._signatures(), seeds, position)


def load(elements: AdapterPass, data: Any) -> bool:
    """Returns whether the saved pass had ended."""
    _state.check_format(data, FORMAT, VERSION)
    saved, graph = _state.from_dict(data.get("iterator"), None), elements._signatures()
    if saved.graph != graph and without_shard_numbers(saved.graph) == without_shard_numbers(graph):
        saved = _for_this_rank(saved, elements)
    elements.load_state_dict(_state.to_dict(saved))
    return saved.position is None
