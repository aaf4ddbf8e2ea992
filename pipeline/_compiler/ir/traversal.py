"""Walks and rewrites regions."""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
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


def scopes_of(order: Sequence[Node], roots: Iterable[Value]) -> dict[Node, Scope]:
    """Places each node of `in_order(roots)` in the innermost region that holds all its uses, but
    outside any loop in which it is invariant."""
    scopes: dict[Node, Scope] = {root.node: () for root in roots}
    labels = loop_labels(order)
    for node in reversed(order):
        scopes[node] = _hoisted(scopes[node], labels.get(node, ()))
        uses = [(node.inputs, scopes[node])]
        for number, region in enumerate(node.regions):
            if isinstance(region, Return):
                uses.append((region.values, (*scopes[node], (node, number))))
        for values, scope in uses:
            for value in values:
                if (other := scopes.setdefault(value.node, scope)) != scope:
                    shared = takewhile(lambda pair: pair[0] == pair[1], zip(scope, other))
                    scopes[value.node] = tuple(pair[0] for pair in shared)
    return scopes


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
