"""Checks the invariants of the IR. The tests enable it, after tracing and after every pass."""

from collections.abc import Iterator, Sequence

from ..._types.spec import shape_fits
from .graph import INPUT, OPS, Effect, Exit, Graph, If, Node, Region, Return
from .ops import SWITCH, WHILE
from .printer import format_graph
from .traversal import loop_labels, nodes_of, output_types, paths, returns
from .types import SIZE, Dim, Symbol

enabled = False


class InvalidGraph(BaseException):
    """A bug in the compiler. It is no Exception, since tracing falls back to Python on those."""


def _return_problems(regions: Sequence[Region]) -> Iterator[str]:
    leaves = (leaf for region in regions for leaf in returns(region))
    if len({tuple((v.dtype, v.rank) for v in leaf.values) for leaf in leaves}) != 1:
        yield "the regions do not return one list of dtypes and ranks"


def _condition_problems(region: Region) -> Iterator[str]:
    if isinstance(region, If):
        if region.condition.dtype != bool or region.condition.rank:
            yield "the condition of an `if` is not one bool"
        yield from _condition_problems(region.then)
        yield from _condition_problems(region.otherwise)


def _signature(node: Node) -> list[tuple[object, ...]]:
    """The result types, with the symbols that the node itself introduces numbered in order."""
    inherited, own = _inherited_dims(node), dict[Dim, str]()
    for dim in (dim for result in node.types for dim in result.dims):
        if isinstance(dim, Symbol) and dim not in inherited:
            own.setdefault(dim, f"s{len(own)}")
    return [(result.dtype, *(own.get(dim, dim) for dim in result.dims)) for result in node.types]


def _inherited_dims(node: Node) -> set[Dim]:
    """Those of the operands, and of the arrays that they measure."""
    sources = [*node.operands, *(v for operand in node.operands for v in operand.node.inputs)]
    return {dim for value in sources for dim in value.dims}


def _loop_problems(node: Node) -> Iterator[str]:
    (body,), types = node.regions, node.types
    if types[0].dtype != bool or types[0].dims:
        yield "its first variable is not one bool"
    for values in (node.inputs, body.values if isinstance(body, Return) else ()):
        fit = (v.dtype == t.dtype and v.rank == len(t.dims) for v, t in zip(values, types))
        if len(values) != len(types) or not all(fit):
            yield "its inputs, or what its region returns, do not match its variables"


def _node_problems(node: Node, graph: Graph, defined: set[Dim]) -> Iterator[str]:
    op = node.op
    if OPS.get(op.name) is not op:
        yield "the op table has another op of this name"
    if set(node.attrs) != set(op.attributes):
        yield f"it has the attributes {tuple(node.attrs)}, and its op declares {op.attributes}"
    if (op.effect is Effect.DRAWS) != (op.attributes[:1] == ("stream",)):
        yield "an op draws if, and only if, its first attribute is `stream`"
    if op is INPUT and node.results() != list(graph.inputs[node.attrs["index"] :][:1]):
        yield "it is not an input of this graph"
    if op is SWITCH:
        if [(v.dtype, v.rank) for v in node.inputs] != [(SIZE.dtype, 0)]:
            yield "its index is not one int64"
        if not all(isinstance(case, Return) or case is Exit.RAISE for case in node.regions):
            yield "a case neither returns nor raises"
        yield from _return_problems(node.regions)
    elif op is WHILE:
        yield from _loop_problems(node)
    elif node.regions:
        yield "its op takes no regions"
    if _signature(node) != _signature(Node(op, node.inputs, node.attrs, node.regions)):
        yield "its types are not those that its type rule gives"
    new = {d for t in node.types for d in t.dims if isinstance(d, Symbol)} - _inherited_dims(node)
    if not defined.isdisjoint(new):
        yield "it introduces a symbol that an unrelated node has too"
    defined |= new


def _problems(graph: Graph, before: Graph | None) -> Iterator[str]:
    defined: set[Dim] = set()
    for node in nodes_of(graph.body):
        where = f" at {node.location}" if node.location else ""
        yield from (f"{node.op.name}{where}: {p}" for p in _node_problems(node, graph, defined))
    labels = loop_labels(nodes_of(graph.body))
    if any(labels.get(value.node) for path in paths(graph.body) for value in path):
        yield "a loop's variable is used outside that loop"
    yield from _condition_problems(graph.body)
    yield from _return_problems([graph.body])
    if before is not None:
        old, new = output_types(before.body), output_types(graph.body)
        fit = (a.dtype == b.dtype and shape_fits(b.shape, a.shape) for a, b in zip(old, new))
        if len(old) != len(new) or not all(fit):
            yield "the output types have changed"


def verify(graph: Graph, step: str, before: Graph | None = None) -> Graph:
    """Returns `graph`, which `step` made. If that was a pass, `before` was its input."""
    if enabled and (problem := next(_problems(graph, before), None)):
        raise InvalidGraph(f"after {step}: {problem}\n{format_graph(graph)}")
    return graph
