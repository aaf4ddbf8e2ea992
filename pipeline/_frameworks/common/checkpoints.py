"""A loader's state: its iterator's, in a form that any rank can load. docs/formats.md has more."""

from collections.abc import Mapping
from typing import Any

from ..._checkpoint import state as states
from ..._checkpoint.positions import holds_rows, position_after, rows_before
from ..._checkpoint.shards import is_another_ranks, shard_of
from ..._execution.iterator import Bookmark
from .epoch import LoaderIterator

FORMAT = "pipeline-loader"
VERSION = 1


def save(elements: LoaderIterator, position: Bookmark | None) -> dict[str, Any]:
    return {"format": FORMAT, "version": VERSION, "iterator": elements._state_at(position)}


def _for_this_rank(saved: states.State, elements: LoaderIterator) -> states.State:
    """Lightning keeps only rank 0's state. If its position is not ours, its steps are."""
    plan, position, seeds = elements.plan, saved.position, saved.seeds
    if position is not None and (holds_rows(position) or not plan.moves_in_step):
        position = position_after(plan.node, rows_before(position))
    if not plan.is_sharded_here:
        allocator, requests = elements._new_allocator(), plan.planner.seed_requests()
        allocator.allocate(requests)
        seeds = [
            theirs if request.randomness in allocator.agreed else [*ours[:2], *theirs[2:]]
            for request, ours, theirs in zip(requests, allocator.taken, seeds)
        ]
    data = saved.data if plan.is_sharded_here else ()
    return states.State(elements._graph().signatures, seeds, position, data)


def has_ended(data: Any) -> bool:
    saved = data.get("iterator") if isinstance(data, Mapping) else None
    return isinstance(saved, Mapping) and saved.get("position", True) in (None, {"skip": 0})


def remainder_in(data: Any) -> str | None:
    """The loader's default `remainder` in the saved epoch, which that epoch goes on with."""
    states.check_format(data, FORMAT, VERSION)
    shards = list(filter(None, map(shard_of, states.from_dict(data.get("iterator")).graph)))
    return {"drop": "drop", "pad": "repeat"}.get(shards[-1].remainder) if shards else None


def _was_sharded_later(saved: list[str], graph: list[str]) -> bool:
    """An earlier release put the shard after a `take` of some endless batches."""
    then, now = ([text for text in each if not shard_of(text)] for each in (saved, graph))
    shards = [list(filter(None, map(shard_of, each))) for each in (saved, graph)]
    counts = [[shard.ranks for shard in each] for each in shards]
    places = [[at for at, text in enumerate(each) if shard_of(text)] for each in (saved, graph)]
    if then != now or counts[0] != counts[1] or places[0] <= places[1]:
        return False
    return any(text.startswith(("take(", "skip(")) for text in saved[places[1][-1] : places[0][-1]])


def load(elements: LoaderIterator, data: Any) -> bool:
    """Returns whether the saved epoch had ended."""
    states.check_format(data, FORMAT, VERSION)
    saved = states.from_dict(data.get("iterator"))
    if elements.plan.is_sharded_here and _was_sharded_later(
        saved.graph, elements._graph().signatures
    ):
        position = saved.position and position_after(
            elements.plan.node, rows_before(saved.position)
        )
        saved = saved._replace(graph=elements._graph().signatures, position=position)
    elif is_another_ranks(saved.graph, elements._graph()):
        saved = _for_this_rank(saved, elements)
    elif elements.ranks and not elements.plan.is_sharded_here:  # each may have data of its own
        saved = saved._replace(data=())
    elements._load(saved)
    return saved.position is None
