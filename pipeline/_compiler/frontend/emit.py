"""Calls a kernel: as a node while tracing, and otherwise at once."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._runtime.core import draws, leaves
from ..._runtime.core.structure import LEAF, Structure, flatten
from ..._types.spec import Spec
from .. import ir
from ..codegen.encode import encode
from ..ir import Op, TensorType, Value
from .state import Untraceable, current_path
from .tracer import Tracer, contains_tracer, value_of, wrap

_LARGEST_FOLDED_VIEW = 1 << 20
_NO_INPUTS = Spec(flatten(())[0], ())


def _run_now(node: ir.Node, key: int = 0, row: int = 0) -> tuple[Any, ...]:
    structure = Structure(tuple, (LEAF,) * len(node.forms))
    program = encode(ir.Return(tuple(node.results())), _NO_INPUTS, structure)
    results: tuple[Any, ...] = program.run_once(key, row)
    return results


def _is_large(form: TensorType) -> bool:
    """A view that is worked out now has to be copied."""
    return math.prod(size or 0 for size in form.shape) > _LARGEST_FOLDED_VIEW


def emit(op: Op, inputs: Sequence[Value], params: Sequence[Any], *forms: TensorType) -> list[Value]:
    """Adds a node to the trace. What depends only on constants is computed now."""
    if any(len(form.shape) > leaves.MAX_RANK for form in forms):
        raise Untraceable(f"an array of more than {leaves.MAX_RANK} dimensions")
    if path := current_path():
        path.count_operation()
    node = ir.make(op, inputs, params, forms)
    if op.is_random or op.reads_files or any(value.memory is None for value in inputs):
        return node.results()
    if op.is_view and any(_is_large(form) for form in forms):
        return node.results()
    for value in inputs:
        value.note_read()
    return [value_of(result) for result in _run_now(node)]


def emit_one(op: Op, inputs: Sequence[Value], params: Sequence[Any], form: TensorType) -> Value:
    return emit(op, inputs, params, form)[0]


def as_operand(value: Any, name: str) -> Any:
    """A tracer, or an array that is not copied if it need not be."""
    if isinstance(value, Tracer):
        return value
    if contains_tracer(value):
        return wrap(value_of(value))
    array = leaves.as_array(value)
    if array is None and (hasattr(value, "__array_interface__") or hasattr(value, "__array__")):
        array = leaves.as_array(np.asarray(value))
    if array is None and isinstance(value, tuple | range):
        array = leaves.as_array(list(value))
    if array is None:
        raise TypeError(f"{name} must be an array, got {value!r:.100}")
    return array


def call(op: Op, inputs: Sequence[Any], params: Sequence[Any], *forms: TensorType) -> list[Any]:
    """What every public op comes down to. It gives tracers while tracing, and else arrays."""
    path = current_path()
    if path is not None:
        if op.is_random:
            base, draw = path.next_draw()
            inputs, params = [wrap(base), *inputs], (int(path.has_own_seed), draw, *params)
        return [wrap(value) for value in emit(op, list(map(value_of, inputs)), params, *forms)]
    key = row = 0
    if op.is_random:
        key, row, draw = draws.next_draw()
        inputs, params = [0, *inputs], (0, draw, *params)
    constants = [ir.constant(as_operand(value, "an argument")) for value in inputs]
    return list(_run_now(ir.make(op, constants, params, forms), key, row))
