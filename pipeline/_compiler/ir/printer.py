"""Formats a graph as text, for tests and debugging."""

from collections.abc import Iterator, Sequence

from .graph import CONSTANT, Graph, If, Node, Region, Return, Value
from .ops import CARRIED, WHILE, Loop
from .traversal import Scope, in_order, scopes_of
from .types import Dim, Symbol


class _Printer:
    def __init__(self) -> None:
        self._values: dict[Value, int] = {}
        self._symbols: dict[Dim, int] = {}

    def _name(self, value: Value) -> str:
        if (array := value.memory) is not None and not array.ndim:
            return f"{array.item()!r:.40}"
        return f"%{self._values.setdefault(value, len(self._values))}"

    def _dim(self, dim: Dim) -> str:
        is_symbol = isinstance(dim, Symbol)
        return f"s{self._symbols.setdefault(dim, len(self._symbols))}" if is_symbol else str(dim)

    def definitions(self, values: Sequence[Value]) -> str:
        typed = (f"{self._name(v)}: {v.dtype}[{', '.join(map(self._dim, v.dims))}]" for v in values)
        return ", ".join(typed)

    def _nodes(self, scopes: dict[Node, Scope], scope: Scope, indent: str) -> Iterator[str]:
        for node in [node for node, own in scopes.items() if own == scope]:
            if node.op is CONSTANT and not node.types[0].dims:
                continue
            arguments = list(map(self._name, node.inputs))
            for name, value in () if node.op in (CONSTANT, WHILE) else node.attrs.items():
                if node.op is not CARRIED or name == "number":
                    arguments.append(f"{name}={value.name if isinstance(value, Loop) else value}")
            call = f"{self.definitions(node.results())} = {node.op.name}({', '.join(arguments)})"
            yield indent + call + (f"  # {node.location}" if node.location else "")
            for number, region in enumerate(node.regions):
                yield f"{indent}  body:" if node.op is WHILE else f"{indent}  case {number}:"
                yield from self._nodes(scopes, (*scope, (node, number)), indent + "    ")
                yield self._ending(region, indent + "    ")

    def _ending(self, region: Region, indent: str) -> str:
        if isinstance(region, Return):
            return f"{indent}return {', '.join(map(self._name, region.values))}"
        if isinstance(region, If):
            return f"{indent}if {self._name(region.condition)}:"
        return indent + region.value

    def region(self, region: Region, computed: set[Node], indent: str) -> Iterator[str]:
        roots = [region.condition] if isinstance(region, If) else getattr(region, "values", ())
        order = in_order(roots, computed)
        scopes = scopes_of(order, roots)
        yield from self._nodes({node: scopes[node] for node in order}, (), indent)
        yield self._ending(region, indent)
        if isinstance(region, If):
            computed = computed | {node for node in order if not scopes[node]}
            yield from self.region(region.then, computed, indent + "  ")
            yield f"{indent}else:"
            yield from self.region(region.otherwise, computed, indent + "  ")


def format_graph(graph: Graph) -> str:
    printer = _Printer()
    header = f"graph({printer.definitions(graph.inputs)}):"
    return "\n".join([header, *printer.region(graph.body, {v.node for v in graph.inputs}, "  ")])
