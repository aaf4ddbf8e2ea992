"""Walks and rewrites regions."""

from collections import Counter, defaultdict
from collections.abc import (
    Callable,
    Collection,
    Container,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from itertools import takewhile

from .graph import If, Node, Region, Return, Value, make
from .ops import CARRIED, WHILE
from .types import TensorType, common_type

#: The regions around a node, outermost first: each is its owner, and its number in that owner.
Scope = tuple[tuple[Node, int], ...]
#: Takes a node, and that node with its operands rewritten. Gives new results, or None to keep them.
Rule = Callable[[Node, Node], Sequence[Value] | None]


def paths(region: Region, conditions: tuple[Value, ...] = ()) -> Iterator[tuple[Value, ...]]:
    """For each way through the `If`s, its conditions and its results."""
    if isinstance(region, If):
        yield from paths(region.then, (*conditions, region.condition))
        yield from paths(region.otherwise, (*conditions, region.condition))
    else:
        yield (*conditions, *(region.values if isinstance(region, Return) else ()))


def returns(region: Region) -> Iterator[Return]:
    if isinstance(region, If):
        yield from returns(region.then)
        yield from returns(region.otherwise)
    elif isinstance(region, Return):
        yield region


def output_types(region: Region) -> list[TensorType]:
    by_output = zip(*(leaf.values for leaf in returns(region)))
    return [common_type([value.type for value in values]) for values in by_output]


def in_order(roots: Iterable[Value], computed: Container[Node] = ()) -> list[Node]:
    """The nodes that `roots` need and that are not yet `computed`, each after its operands."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root.node, False) for root in reversed(list(roots))]
    while stack:
        node, operands_done = stack.pop()
        if operands_done:
            order.append(node)
        elif node not in seen and node not in computed:
            seen.add(node)
            stack.append((node, True))
            stack += [(v.node, False) for v in node.operands[::-1] if v.node not in seen]
    return order


def nodes_of(region: Region) -> list[Node]:
    return in_order(value for path in paths(region) for value in path)


def loop_labels(order: Sequence[Node]) -> dict[Node, frozenset[Hashable]]:
    """For the nodes that change from one iteration to the next: the labels of those loops."""
    labels: dict[Node, frozenset[Hashable]] = {}
    for node in order:
        if node.op is CARRIED:
            labels[node] = frozenset([node.attrs["label"]])
        elif labels and (found := [labels[v.node] for v in node.operands if v.node in labels]):
            own = [node.attrs["label"]] if node.op is WHILE else []
            labels[node] = frozenset().union(*found).difference(own)
    return labels


def _hoisted(scope: Scope, labels: Container[Hashable]) -> Scope:
    """Outside the inner loops whose variables the node does not depend on."""
    for depth in reversed(range(len(scope))):
        if (owner := scope[depth][0]).op is WHILE:
            if owner.attrs["label"] in labels:
                break
            scope = scope[:depth]
    return scope


def _common(scopes: Collection[Scope]) -> Scope:
    if len(scopes) == 1:
        return next(iter(scopes))
    shared = takewhile(lambda steps: len(set(steps)) == 1, zip(*scopes))
    return tuple(steps[0] for steps in shared)


def _by_case(uses: Collection[Scope]) -> list[Scope]:
    """The cases that need a node, if only some cases of one switch do. Else its one scope."""
    depth = len(outer := _common(uses))
    owners = {use[depth][0] if use != outer else None for use in uses}
    if (owner := owners.pop()) is None or owners:
        return [outer]
    cases = defaultdict[int, list[Scope]](list)
    for use in uses:
        cases[use[depth][1]].append(use)
    scopes = [scope for own in cases.values() for scope in _by_case(own)]
    returning = sum(isinstance(region, Return) for region in owner.regions)
    is_in_all = len(cases) == returning and all(len(scope) == depth + 1 for scope in scopes)
    return [outer] if is_in_all else scopes


def placements_of(
    order: Sequence[Node], roots: Iterable[Value], costly: Container[Node] = ()
) -> dict[Node, list[Scope]]:
    """Places each node of `in_order(roots)` in the innermost region that holds all its uses, but
    outside any loop in which it is invariant.

    A `costly` node is repeated in the cases that need it, so that no other row computes it.
    """
    uses = defaultdict[Node, dict[Scope, None]](dict, {root.node: {(): None} for root in roots})
    labels, placements = loop_labels(order), {}
    for node in reversed(order):
        own = uses[node]
        may_repeat = node in costly and not node.regions and not any(map(_is_in_loop, own))
        scopes = _by_case(own) if may_repeat else [_hoisted(_common(own), labels.get(node, ()))]
        placements[node] = scopes
        for value in node.inputs:
            uses[value.node].update(dict.fromkeys(scopes))
        for number, region in enumerate(node.regions):
            for value in region.values if isinstance(region, Return) else ():
                uses[value.node][(*scopes[0], (node, number))] = None
    return placements


def _is_in_loop(scope: Scope) -> bool:
    return any(owner.op is WHILE for owner, _ in scope)


def scopes_of(order: Sequence[Node], roots: Iterable[Value]) -> dict[Node, Scope]:
    return {node: scope for node, (scope,) in placements_of(order, roots).items()}


def count_uses(region: Region) -> Counter[Node]:
    """How many nodes and results read each node, on the path where most do."""
    uses: Counter[Node] = Counter()
    for path in paths(region):
        used = Counter([value.node for node in in_order(path) for value in set(node.operands)])
        used.update(value.node for value in path)
        uses |= used
    return uses


def _substituted(region: Region, changed: Mapping[Value, Value]) -> Region:
    if isinstance(region, If):
        sides = (_substituted(side, changed) for side in (region.then, region.otherwise))
        return If(changed.get(region.condition, region.condition), *sides)
    if isinstance(region, Return):
        return Return(tuple([changed.get(value, value) for value in region.values]))
    return region


def rewrite(region: Region, rule: Rule) -> Region:
    """Applies `rule` to each node, operands first. The types of changed nodes are inferred anew."""
    changed: dict[Value, Value] = {}
    for old in nodes_of(region):
        new = old
        if not changed.keys().isdisjoint(old.operands):
            inputs = tuple([changed.get(value, value) for value in old.inputs])
            regions = old.regions and tuple(_substituted(inner, changed) for inner in old.regions)
            new = make(old.op, inputs, old.attrs, regions, old.location)
        results = rule(old, new)
        if results is not None or new is not old:
            changed.update(zip(old.results(), results or new.results()))
    return _substituted(region, changed)


def replace_returns(region: Region, replacement: Callable[[tuple[Value, ...]], Region]) -> Region:
    if isinstance(region, If):
        sides = (replace_returns(side, replacement) for side in (region.then, region.otherwise))
        return If(region.condition, *sides)
    return replacement(region.values) if isinstance(region, Return) else region
