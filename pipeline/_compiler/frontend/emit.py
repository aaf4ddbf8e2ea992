"""Calls a kernel: as a node while tracing, and otherwise at once."""

import math
from typing import Any

import numpy as np

from ..._runtime.core import draws, leaves
from ..._runtime.core.structure import LEAF, Structure, flatten
from ..._runtime.core.writer import Constant
from ..._types.spec import Spec
from .. import ir
from ..codegen.encode import encode
from ..ir import Effect, Op, Value
from ..ir.ops import ELEMENTWISE, Stream
from .state import Untraceable, current_path, user_location
from .tracer import Family, Tracer, contains_tracer, family_of, value_of, wrap

_LARGEST_FOLDED_VIEW = 1 << 20
#: Against the limit on operations. A folded one takes time to trace, but none to run.
_WEIGHT_OF_FOLDING = 1 / 16
_NO_INPUTS = Spec(flatten(())[0], ())


def _run_now(node: ir.Node, key: int = 0, row: int = 0) -> tuple[Any, ...]:
    structure = Structure(tuple, (LEAF,) * len(node.types))
    program = encode(ir.Return(tuple(node.results())), _NO_INPUTS, structure)
    results: tuple[Any, ...] = program.run_once(key, row)
    return results


def _is_large(node: ir.Node) -> bool:
    return any(math.prod(s or 0 for s in t.shape) > _LARGEST_FOLDED_VIEW for t in node.types)


def emit(op: Op, /, *inputs: Value, **attrs: Any) -> list[Value]:
    """Adds a node to the trace, or folds it if it depends only on constants."""
    location, is_constant = None, not op.effect and all(x.memory is not None for x in inputs)
    if path := current_path():
        path.count_operation(_WEIGHT_OF_FOLDING if is_constant else 1)
        location = None if path.context.is_trusted else user_location()
    node = ir.make(op, inputs, attrs, (), location)
    if any(len(result.dims) > leaves.MAX_RANK for result in node.types):
        raise Untraceable(f"an array of more than {leaves.MAX_RANK} dimensions")
    if not is_constant:
        if path and path.open_tries and (op is not ELEMENTWISE or None in node.types[0].shape):
            path.fallible.append(Value(node))
        return node.results()
    if op.is_view and _is_large(node):  # folding would copy it
        return node.results()
    for value in inputs:
        value.note_read()
    return [value_of(result) for result in _run_now(node)]


def emit_one(op: Op, /, *inputs: Value, **attrs: Any) -> Value:
    return emit(op, *inputs, **attrs)[0]


def as_operand(value: Any, name: str) -> Any:
    """A tracer, or an array that is not copied if it need not be."""
    if isinstance(value, Tracer) and family_of(value) is not Family.LIST:
        return value
    if contains_tracer(value):
        return wrap(value_of(value))
    array = leaves.as_array(value)
    if array is None and leaves.has_array_protocol(value):
        array = leaves.as_array(np.asarray(value))
    if array is None and isinstance(value, list | tuple | range):
        array = leaves.as_array(list(value))
    if array is None:
        raise TypeError(f"{name} must be an array, got {value!r:.100}")
    return array


def call(op: Op, /, *inputs: Any, **attrs: Any) -> list[Any]:
    """Applies an op, to give tracers while tracing and otherwise arrays.

    For an op that draws, it supplies the first input and the `stream`, which takes `is_translated`.
    """
    if (path := current_path()) is not None:
        if op.effect is Effect.DRAWS:
            base, draw = path.next_draw()
            inputs = wrap(base), *inputs
            is_translated = attrs.pop("is_translated", False)
            attrs["stream"] = Stream(path.has_own_seed, draw, is_translated=is_translated)
        return [wrap(value) for value in emit(op, *map(value_of, inputs), **attrs)]
    key = row = 0
    if op.effect is Effect.DRAWS:
        key, row, draw = draws.next_draw()
        inputs, attrs["stream"] = (0, *inputs), Stream(False, draw)
    constants = tuple([ir.constant(Constant(as_operand(x, "an argument"))) for x in inputs])
    return list(_run_now(ir.Node(op, constants, attrs), key, row))
