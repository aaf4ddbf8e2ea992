"""Indices, file readers, and the sources of a compiled inner dataset."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._io.fs.opening import Opener
from ..._plan.logical.arguments import ArgumentSlices, ArgumentSource, argument_sources
from ..._plan.logical.node import Node
from ..._plan.logical.random_access import RandomAccessSource, Range
from ..._plan.logical.readers import ONE_STRING, Reader, Records, Rows
from ..._plan.logical.subsets import Runs
from ..._plan.physical.operators import (
    IndexStep,
    Indices,
    Mode,
    Operator,
    Permutation,
    Stride,
)
from ..._runtime.core import orders, scanning
from ..._runtime.core.iterator import Iterator
from ..._runtime.iterators import arguments, blocks, indices, records
from ..._types.spec import Spec, TensorSpec, tuple_of
from ..iteration import Context
from .registry import Inputs, builds, is_lockstep

_PART = Spec(tuple_of(3), (*ONE_STRING.leaves, *[TensorSpec((), np.int64)] * 2))


def _row_describer(node: Node, stride: int) -> Callable[[int], str] | None:
    if not isinstance(node, RandomAccessSource):
        return None
    return lambda row: node.describe_row(row // stride)


def _order(step: IndexStep, context: Context) -> orders.Order:
    if isinstance(step, Stride):
        return orders.Stride(*step)
    if isinstance(step, Runs):
        return orders.Runs(*step)
    if not isinstance(step, Permutation):
        return context.iteration.lists[step]
    if step.blocks is None:
        return orders.Permutation(step.length, context.seeds[step.seed])
    return orders.BlockPermutation(*step.blocks, step.windows, context.seeds[step.seed])


@builds(Indices)
def _indices(node: Node, operator: Indices, inputs: Inputs, context: Context) -> Iterator:
    run, origin = context.run, 0
    if operator.origin is not None:
        origin = run.add_source(
            operator.origin, _row_describer(node, operator.use.scope.file_shard[1])
        )
    steps = [_order(step, context) for step in operator.steps]
    label = operator.info.label if isinstance(node, Range) and node.is_its_indices else "positions"
    return indices.Indices(run, label, operator.count, steps, origin)


@builds(ArgumentSource)
def _argument(
    node: ArgumentSource, operator: Operator, inputs: Inputs, context: Context
) -> Iterator:
    sources = argument_sources(context.plan.uses[-1].node)
    first = sum(len(earlier.values) for earlier in sources[: sources.index(node)])
    if not isinstance(node, ArgumentSlices):
        return arguments.ArgumentRange(context.run, operator.info.label, first)
    return arguments.ArgumentSlices(context.run, operator.info.label, first, node.spec(()).layout())


def _reader_arguments(
    node: Reader, operator: Operator, names: Iterator, context: Context, contents: int
) -> Any:
    layout = (_PART if node.reads_parts else ONE_STRING).layout()
    opener = Opener(node.access, context.iteration.downloads, contents)
    looks_ahead = not is_lockstep(operator)
    return context.run, operator.info.label, names, layout, opener, node.counts_lines, looks_ahead


@builds(Records)
def _records(node: Records, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    framing = node.framing(node.longest, *node.settings)
    given = _reader_arguments(node, operator, inputs[0], context, framing.contents)
    iterator = records.Records(*given, framing, node.element.layout())  # type: ignore[call-arg]
    # Python, or a pipe, may give the next name only once this file has been consumed.
    if operator.mode is Mode.NATIVE and sum(isinstance(each, Reader) for each in node.walk()) == 1:
        iterator.allow_inflating_ahead()
    iterator.infos = (operator.info,)
    return iterator


@builds(Rows)
def _rows(node: Rows, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    given = _reader_arguments(node, operator, inputs[0], context, scanning.HOLDS_TEXT)
    cut = blocks.Blocks(*given, node.table.cut)  # type: ignore[call-arg]
    bounds, is_native = context.iteration.limits.for_parsing(node), operator.mode is Mode.NATIVE
    label, layout = operator.info.label, node.element.layout()
    iterator = blocks.Parse(context.run, label, cut, is_native, bounds, layout)
    iterator.infos = (operator.info,)
    return iterator
