"""Which stages decide at random what elements come, or in what order."""

from typing import TYPE_CHECKING, Any

from ..._compiler.frontend.trace import Traced
from ..logical.maps import Filter, Interleave
from ..logical.node import Node
from ..logical.stored import Stored
from .typed import typed

if TYPE_CHECKING:
    from ..._compiler.introspection.reachable import Reachable

_SHUFFLING = {"shuffle", "global_shuffle", "list_files", "sample_from_datasets"}


def reachable_from(*roots: Any) -> "Reachable":
    from ..._compiler.introspection.reachable import Reachable  # which few pipelines need

    return Reachable(*roots)


def _filters_at_random(node: Filter) -> bool:
    from ..._compiler.introspection import generators

    found = reachable_from(*[] if node.part_of else [node.function])
    if not generators.names_our_draws(found):
        return generators.names_other_draws(found) and not generators.seeding_call(found)
    trace = typed(node).trace
    return trace is None or not isinstance(trace.outcome, Traced) or trace.outcome.draws_at_random


def _opens_shuffled_datasets(node: Interleave) -> bool:
    """A seeded shuffle that the function builds starts afresh each time, and so does not count."""
    found = reachable_from(node.function)
    if found.names.isdisjoint(_SHUFFLING | {"filter"}):
        return False
    member = typed(node)
    if member.trace is None or member.template is None:
        return bool(found.names & _SHUFFLING) and "seed" not in found.keywords
    seeds = filter(None, (each.randomness for each in ordering_stages(member.template.node)))
    serial = member.trace.serial
    return any(not each.is_given or (each.each_epoch and each.serial < serial) for each in seeds)


def draws_order(node: Node) -> bool:
    if not isinstance(node, Filter | Interleave):
        return node.draws_order
    if node.history.draws_order is None:
        node.history.draws_order = (
            _filters_at_random(node) if isinstance(node, Filter) else _opens_shuffled_datasets(node)
        )
    return node.history.draws_order


def opens_shuffling_generators(node: Node) -> bool:
    if not isinstance(node, Interleave):
        return False
    from ..._compiler.introspection import generators

    found = reachable_from(node.function)
    shuffles = generators.names_a_shuffle(found) and generators.names_other_draws(found)
    return shuffles and "from_generator" in found.names


def ordering_stages(root: Node) -> list[Node]:
    """Those before a cache too."""
    return list(filter(draws_order, root.walk()))


def reshuffler(root: Node) -> Node | None:
    """The earliest stage that gives `root` another order in each epoch, if there is one."""
    found, stack = [], [root]
    while stack:
        found.append(node := stack.pop())
        stack += () if isinstance(node, Stored) else node.inputs
    anew = (node for node in reversed(found) if node.randomness and node.randomness.each_epoch)
    return next(filter(draws_order, anew), None)


def reshuffles(root: Node) -> bool:
    return reshuffler(root) is not None
