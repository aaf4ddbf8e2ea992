"""A loop over the first axis of an array, whose length need not be known while tracing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._runtime.core.structure import LEAF
from ..._types.spec import Spec, TensorSpec, tuple_of
from .. import ir
from ..codegen.encode import encode
from ..ir import SIZE, Op, TensorType
from ..passes.optimize import optimize
from .emit import emit_one
from .paths import explore
from .rules.integers import size_of
from .rules.loops import compute
from .state import Attempt, Untraceable, this_path
from .tracer import Kind, Tracer, contains_tracer, value_of, wrap

_EACH = Op("each", is_random=True)


def _compiled_loop(function: Callable[[Any], Any], array: ir.Value) -> Any:
    outer, item = this_path(), array.form._replace(shape=array.form.shape[1:])
    first_draw, counts = ir.argument(1, SIZE), set()

    def run() -> tuple[ir.Value, ...]:
        this_path().draws = first_draw, 0
        result = value_of(function(wrap(ir.argument(0, item), Kind.ARRAY)))
        counts.add(this_path().draws)
        return (result,)

    tree = explore(run, Attempt())
    (base, count), *others = counts
    if others or base != first_draw or not isinstance(tree, ir.Return):
        raise Untraceable("a loop over a batch whose images draw or branch differently")
    spec = Spec(tuple_of(2), (TensorSpec(item.shape, item.dtype), TensorSpec((), SIZE.dtype)))
    program = encode(optimize(tree, []), spec, LEAF)
    dtype, shape = tree.values[0].form
    base, made = outer.draws
    outer.draws = compute(np.add, base, compute(np.multiply, size_of(array, 0), count)), made
    form = TensorType(dtype, (array.form.shape[0], *shape))
    params = [int(outer.has_own_seed), made, program, count]
    return wrap(emit_one(_EACH, [base, array], params, form))


def for_each(function: Callable[..., Any], array: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`np.stack([function(item, ...) for item in array])`, for a function of the library's."""
    if isinstance(array, Tracer) and not contains_tracer((*args, *kwargs.values())):
        return _compiled_loop(lambda item: function(item, *args, **kwargs), value_of(array))
    if not isinstance(array, Tracer) and not len(array):
        blank = function(np.zeros(array.shape[1:], array.dtype), *args, **kwargs)
        return np.empty((0, *blank.shape), blank.dtype)
    return np.stack([function(item, *args, **kwargs) for item in array])
