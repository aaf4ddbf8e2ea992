"""Batches, windows, groups and buckets, and `unbatch`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..._plan.logical.batch import Batch, ListBatch, PaddedBatch, Unbatch, Uncollated
from ..._plan.logical.groups import Buckets, Collects, Group, KeyedWindow, SizedBatch, Window
from ..._plan.physical.info import Execution
from ..._plan.physical.operators import Mode, Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.stacker import Stacker
from ..._runtime.iterators import batch, group, keyed_window, sized_batch, unbatch, window
from ..._types import stacking
from ..iteration import Context
from .filters import without_keys
from .padding import padding_stacker
from .registry import Inputs, builds, is_lockstep


def _boxing(box: Callable[[Sequence[Any]], Any], label: str, context: Context) -> Stacker:
    return Stacker(context.run, label, lambda rows, _: box(rows), is_native=False)


def _batch_stacker(node: Batch, operator: Operator, context: Context) -> Stacker:
    run, label, spec = context.run, operator.info.label, operator.use.typed.inputs[0].spec
    if isinstance(node, PaddedBatch):
        return padding_stacker(node.padding, run, label, spec, node.gives_arrays)
    if isinstance(node, ListBatch):
        return _boxing(Uncollated, label, context)
    if operator.info.execution is Execution.PYTHON:
        varying = spec and spec.varying_leaves()
        return Stacker(run, label, partial(stacking.stack_ragged, varying), is_native=False)
    stack = stacking.stacking_arrays(stacking.stack) if node.gives_arrays else stacking.stack
    return Stacker(run, label, stack)


@builds(Batch)
def _batch(node: Batch, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    label, stacker = operator.info.label, _batch_stacker(node, operator, context)
    iterator = batch.Batch(context.run, label, inputs[0], node.size, node.drop_remainder, stacker)
    iterator.infos = (operator.info,)
    return iterator


@builds(Unbatch)
def _unbatch(node: Unbatch, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    after_python = operator.mode is not Mode.NATIVE
    return unbatch.Unbatch(
        context.run, operator.info.label, inputs[0], stacking.split, after_python
    )


def _collector(node: Collects, label: str, context: Context) -> Stacker:
    if node.box is None:
        return Stacker(context.run, label, stacking.stack)
    return _boxing(node.box, label, context)


@builds(Window)
def _window(node: Window, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    label = operator.info.label
    shape = node.size, node.shift, node.stride, node.drop_remainder
    stacker = _collector(node, label, context)
    given = context.run, label, inputs[0], stacker, *shape, is_lockstep(operator)
    if isinstance(node, KeyedWindow):
        return keyed_window.KeyedWindow(*given, without_keys(operator, context))
    return window.Window(*given)


@builds(Group)
def _group(node: Group, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    label = operator.info.label
    stacker = _collector(node, label, context)
    return group.Group(context.run, label, inputs[0], stacker, None, False, is_lockstep(operator))


@builds(Buckets)
def _buckets(node: Buckets, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    run, label, keyed = context.run, operator.info.label, operator.use.typed.inputs[0].spec
    if node.padding is None:
        stacker = Stacker(run, label, stacking.stack)
    else:
        stacker = padding_stacker(node.padding, run, label, keyed and keyed.child(-1))
    plans, lockstep = without_keys(operator, context), is_lockstep(operator)
    return group.Group(run, label, inputs[0], stacker, plans, node.drop_remainder, lockstep)


@builds(SizedBatch)
def _sized_batch(
    node: SizedBatch, operator: Operator, inputs: Inputs, context: Context
) -> Iterator:
    run, label, keyed = context.run, operator.info.label, operator.use.typed.inputs[0].spec
    if node.padding is None:
        stacker = _boxing(Uncollated, label, context)
    else:
        stacker = padding_stacker(node.padding, run, label, keyed and keyed.child(-1))
    plans, lockstep = without_keys(operator, context), is_lockstep(operator)
    return sized_batch.SizedBatch(run, label, inputs[0], stacker, plans, node.budget, lockstep)
