"""Runs a region once for each item of some vectors.

The region becomes a program of its own, whose rows are the items of many elements.
"""

from collections.abc import Sequence
from typing import Any

from ...._runtime.core.structure import LEAF
from ...._types.spec import Spec, TensorSpec, tuple_of
from ... import ir
from ...codegen.encode import encode
from ...ir import Effect, Node, Op, Region, TensorType, Value
from ...ir.verifier import verify
from ...passes.optimize import optimize
from ...passes.unused_results import drop_unused_results
from ...report import Report


def _mapped_type(*inputs: Value, dtype: Any, shape: Any, **_: Any) -> TensorType:
    return TensorType(dtype, shape)


def _parameters(program: Any, vectors: int, dtype: Any, shape: Any) -> tuple[Any, ...]:
    return program, vectors, tuple(size or 0 for size in shape)


#: The first `vectors` inputs give the items. The program gets those, and then the other inputs.
MAP = Op(
    "map_items", _mapped_type, ("program", "vectors", "dtype", "shape"), parameters=_parameters
)
#: The program's first input numbers the item's first draw, of `draws`.
MAP_DRAWING = Op(
    "map_items_drawing",
    _mapped_type,
    ("stream", "draws", *MAP.attributes),
    Effect.DRAWS,
    parameters=lambda stream, draws, **rest: (stream, draws, *_parameters(**rest)),
)


def spec_of(types: Sequence[TensorType]) -> Spec:
    return Spec(tuple_of(len(types)), tuple(TensorSpec(t.shape, t.dtype) for t in types))


def item_program(body: Region, given: Sequence[Value]) -> Any:
    """`given` are the values in `body` that become the program's inputs."""
    spec = spec_of([value.type for value in given])
    inputs = ir.arguments(spec)
    replaced = dict(zip(given, inputs))
    nodes = {value.node for value in replaced}

    def rule(old: Node, new: Node) -> list[Value] | None:
        return [replaced.get(value, value) for value in old.results()] if old in nodes else None

    # A result of a switch that is not used may read what is not given.
    graph = ir.Graph(inputs, drop_unused_results(ir.rewrite(body, rule), Report()))
    return encode(optimize(verify(graph, "tracing"), Report()).body, spec, LEAF)
