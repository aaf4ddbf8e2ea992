"""A loader's state: its iterator's, in a form that any rank can load. docs/formats.md has more."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..._checkpoint import resharding, virtual_shards
from ..._checkpoint import state as states
from ..._checkpoint.positions import holds_rows, position_after, rows_before
from ..._checkpoint.shards import is_another_ranks, shard_of
from ..._execution.iterator import Bookmark
from ..._plan.logical.virtual_shards import VirtualSharding
from ..._plan.rewrites.sharding import Share
from .epoch import LoaderIterator, Placement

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
    data = data[0] if isinstance(data, list | tuple) and data else data
    saved = data.get("iterator") if isinstance(data, Mapping) else None
    return isinstance(saved, Mapping) and saved.get("position", True) in (None, {"skip": 0})


def states_in(data: Any) -> list[states.State]:
    """`data` is one loader's state, or the list of all ranks'."""
    found = []
    for one in data if isinstance(data, list | tuple) and data else [data]:
        states.check_format(one, FORMAT, VERSION)
        found.append(states.from_dict(one.get("iterator")))
    return found


def remainder_in(saved: states.State) -> str | None:
    """The loader's default `remainder` in the saved epoch, which that epoch goes on with."""
    if sharding := virtual_shards.sharding_in(saved.graph):
        return sharding.remainder
    shards = list(filter(None, map(shard_of, saved.graph)))
    return {"drop": "drop", "pad": "repeat"}.get(shards[-1].remainder) if shards else None


def placements_for(saved: states.State, share: Share) -> list[Placement | VirtualSharding]:
    """The ways of sharding that may go on from the state, the cheapest first."""
    if sharding := virtual_shards.sharding_in(saved.graph):
        return [sharding]
    shards = list(filter(None, map(shard_of, saved.graph)))
    as_ranks = [VirtualSharding(shard.ranks, share.remainder) for shard in shards[-1:]]
    return [Placement.EARLY, Placement.LATE, *as_ranks]


def _was_sharded_later(saved: list[str], graph: list[str]) -> bool:
    """An earlier release put the shard after a `take` of some endless batches."""
    then, now = ([text for text in each if not shard_of(text)] for each in (saved, graph))
    shards = [list(filter(None, map(shard_of, each))) for each in (saved, graph)]
    counts = [[shard.ranks for shard in each] for each in shards]
    places = [[at for at, text in enumerate(each) if shard_of(text)] for each in (saved, graph)]
    if then != now or counts[0] != counts[1] or places[0] <= places[1]:
        return False
    return any(text.startswith(("take(", "skip(")) for text in saved[places[1][-1] : places[0][-1]])


def _from_another_rank(saved: states.State, elements: LoaderIterator) -> states.State:
    position = saved.position
    if elements.plan.is_sharded_here and position is not None and holds_rows(position):
        with suppress(ValueError):  # unless the ranks hold the same rows
            return resharding.for_these_ranks(saved, elements._graph())
    return _for_this_rank(saved, elements)


def load(elements: LoaderIterator, given: list[states.State]) -> bool:
    """Returns whether the saved epoch had ended."""
    graph = elements._graph()
    given = [states.upgraded(each, graph) for each in given]
    saved = next((each for each in given if each.graph == graph.signatures), None)
    if saved is None:
        virtual_shards.check_same_step(given)
        saved = given[0]
        if virtual_shards.sharding_in(graph.signatures):
            saved = virtual_shards.for_these_shards(given, graph)
    elif not elements.plan.is_sharded_here and elements.ranks and len(given) == elements.ranks.size:
        saved = given[elements.ranks.rank]  # each may have data of its own
    if elements.plan.is_sharded_here and _was_sharded_later(saved.graph, graph.signatures):
        position = saved.position and position_after(
            elements.plan.node, rows_before(saved.position)
        )
        saved = saved._replace(graph=graph.signatures, position=position)
    elif is_another_ranks(saved.graph, graph):
        saved = _from_another_rank(saved, elements)
    elif elements.ranks and not elements.plan.is_sharded_here:  # each may have data of its own
        saved = saved._replace(data=())
    elements._load(saved)
    return saved.position is None
