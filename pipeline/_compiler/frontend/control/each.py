"""A loop over the first axis of an array, whose length need not be known while tracing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...._runtime.core import draws
from ...._runtime.core.structure import LEAF
from ...._types.spec import Spec, TensorSpec, tuple_of
from ... import ir
from ...codegen.encode import encode
from ...ir import SIZE, Effect, Op, TensorType
from ...ir.ops import Stream
from ...ir.verifier import verify
from ...passes.optimize import optimize
from ...report import Report
from ..emit import emit_one
from ..paths import explore
from ..rules.integers import size_of
from ..rules.loops import compute
from ..state import TraceContext, Untraceable, current_path, this_path
from ..tracer import Kind, Tracer, contains_tracer, value_of, wrap

#: Runs `program` on each item. It takes `draws` random draws, and gives `dtype` and `shape`.
_EACH = Op(
    "each",
    lambda first_draw, array, dtype, shape, **_: TensorType(dtype, (array.dims[0], *shape)),
    ("stream", "program", "draws", "dtype", "shape"),
    Effect.DRAWS,
)


def _compiled_loop(
    function: Callable[[Any], Any], array: ir.Value, *, share_draws: bool = False
) -> Any:
    spec = Spec(tuple_of(2), (TensorSpec(array.shape[1:], array.dtype), TensorSpec((), SIZE.dtype)))
    outer, (item, first_draw), counts = this_path(), ir.arguments(spec), set()

    def run() -> tuple[ir.Value, ...]:
        this_path().draws = first_draw, 0
        result = value_of(function(wrap(item, Kind.ARRAY)))
        this_path().end()
        counts.add(this_path().draws)
        return (result,)

    body = explore(run, TraceContext())
    (base, count), *others = counts
    if others or base != first_draw or not isinstance(body, ir.Return):
        raise Untraceable("a loop over a batch whose images draw or branch differently")
    graph = optimize(verify(ir.Graph((item, first_draw), body), "tracing"), Report())
    loop = {"program": encode(graph.body, spec, LEAF), "draws": 0 if share_draws else count}
    (result,), (base, made) = body.values, outer.draws
    if share_draws:
        outer.draws = base, made + count
    else:
        outer.draws = compute(np.add, base, compute(np.multiply, size_of(array, 0), count)), made
    loop |= {"stream": Stream(outer.has_own_seed, made), "dtype": result.dtype}
    return wrap(emit_one(_EACH, base, array, shape=result.shape, **loop))


def for_each(function: Callable[..., Any], array: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`np.stack([function(item, ...) for item in array])`, for a function of the library's."""
    if isinstance(array, Tracer) and not contains_tracer((*args, *kwargs.values())):
        return _compiled_loop(lambda item: function(item, *args, **kwargs), value_of(array))
    if not isinstance(array, Tracer) and not len(array):
        blank = function(np.zeros(array.shape[1:], array.dtype), *args, **kwargs)
        return np.empty((0, *blank.shape), blank.dtype)
    return np.stack([function(item, *args, **kwargs) for item in array])


def for_each_alike(function: Callable[..., Any], array: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As `for_each`, but every item gets the same random draws."""

    def apply(item: Any) -> Any:
        return function(item, *args, **kwargs)

    if current_path() is not None:
        if contains_tracer((*args, *kwargs.values())):
            raise Untraceable("arguments that depend on the data, for every frame of a clip")
        return _compiled_loop(apply, value_of(array), share_draws=True)
    first, row = draws.count(), draws.current_row()
    is_loose = row is None
    if row is None:
        key, number, draw = draws.next_draw()
        first, row = 0, (draws.derive(key, draw), number, draws.derive(key, draw))
    ends = [first]

    def apply_from_first(item: Any) -> Any:
        result = apply(item)
        ends.append(draws.count())
        return result

    results = for_each(
        lambda item: draws.call_for_row(row, apply_from_first, (item,), first), array
    )
    if not is_loose:
        draws.advance_to(ends[-1])
    return results
