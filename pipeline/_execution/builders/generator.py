"""`from_generator`."""

import zlib
from collections.abc import Callable, Iterable
from collections.abc import Iterator as Yields
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from ..._base.errors import UsageError
from ..._plan.analysis.ordering import reachable_from
from ..._plan.analysis.uses import Use
from ..._plan.logical.generator import FIRST_COMPARED, Generator
from ..._plan.physical.operators import Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.structure import flatten
from ..._runtime.core.writer import normalize_element
from ..._runtime.iterators import generator
from ..._types.signature import conform
from ..._types.stacking import as_array
from .. import safety
from ..iteration import Context
from .registry import Inputs, builds

_VALUES_SUMMED = 256

Start = Callable[[], Iterable[Any]]


def _checksum(element: Any) -> str:
    """States store it. Floats count coarsely, since another machine may round them another way."""
    checksum = 0
    for array in map(as_array, flatten(element)[1]):
        if array is None:
            continue
        values = array.flat[:_VALUES_SUMMED]
        if array.dtype.kind == "f":
            values = np.nan_to_num(values.clip(-1e4, 1e4) * 64.0).round().astype(np.int64)
        checksum = zlib.crc32(ascii((array.shape, values.tolist())).encode(), checksum)
    return f"{checksum:x}"


def _values(node: Generator) -> Iterable[Any]:
    return node.function(*normalize_element(node.args))


def _start(node: Generator) -> Iterable[Any]:
    order = node.order
    if order.problem and not order.digests and node.may_shuffle:
        # A run may read only one part, once, and would then have nothing to compare.
        list(islice(probe := order.checked(_values(node)), FIRST_COMPARED))
        probe.close()  # type: ignore[attr-defined]
    return order.checked(_values(node)) if order.is_recording else _values(node)


def _start_for_shard(node: Generator) -> Iterable[Any]:
    from ..._compiler.introspection.generators import refusing_shared_shuffle

    problem = (
        f"a shard follows {node.label}, which shuffles by a global or unseeded generator, so "
        f"each process would have its own order and the shards would overlap; shuffle by one "
        f"that is seeded alike in each, such as random.Random(epoch), or after the shard"
    )
    return refusing_shared_shuffle(
        partial(_start, node), reachable_from(node.user_objects()), problem
    )


def _noting_first(node: Generator, start: Start, saved: list[str]) -> Yields[Any]:
    """A resumed epoch skips as many elements as were given, which must then be the same."""
    from ..._compiler.introspection.generators import close_generator

    values = iter(start())
    try:
        for first in islice(values, 1):
            if saved and _checksum(first) not in saved:
                raise UsageError(
                    f"{node.label} gives another order than in the saved pass, so resuming "
                    f"would repeat some elements and lose others; resume from an epoch's end, "
                    f"and in later runs shuffle after the generator, or seed it by the epoch"
                )
            saved.clear()
            node.first_elements.append(_checksum(first))
            yield first
        yield from values
    finally:
        close_generator(values)


def _starter(node: Generator, use: Use, context: Context) -> Start:
    start: Start = partial(_start, node)
    if use.scope.shards and context.is_for_consumer and node.may_shuffle:
        start = partial(_start_for_shard, node)
    if context.plan.settings.runs and not use.scope.depth and node.may_shuffle:
        saved = list(context.iteration.first_elements.get(node, ()))
        start = partial(_noting_first, node, start, saved)
    if (error := safety.frozen_draws_error(use, context.plan)) is None:
        return start
    from ..._compiler.introspection.generators import DrawDetector, only_shuffles

    if only_shuffles(reachable_from(node.user_objects())):
        return start
    return partial(DrawDetector(node.user_objects(), error).iterate, start)


@builds(Generator)
def _generator(node: Generator, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    kept = node.kept.keeping if context.is_peeking else node.kept.reusing
    start, seed = partial(kept, _starter(node, operator.use, context)), context.seed(operator.use)
    check = None if node.declared is None else partial(conform, node.declared)
    iterator = generator.Generator(context.run, operator.info.label, start, check, seed)
    iterator.infos = (operator.info,)
    return iterator
