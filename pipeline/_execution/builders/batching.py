"""Batches, windows, groups and buckets, and `unbatch`."""

from functools import partial

from ..._plan.logical.batch import Batch, PaddedBatch, Unbatch
from ..._plan.logical.groups import Buckets, Collects, Group, Window
from ..._plan.physical.info import Execution
from ..._plan.physical.operators import Mode, Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.stacker import Stacker
from ..._runtime.iterators import batch, group, unbatch, window
from ..._types import stacking
from ..iteration import Context
from .filters import without_keys
from .padding import padding_stacker
from .registry import Inputs, builds, is_lockstep


def _batch_stacker(node: Batch, operator: Operator, context: Context) -> Stacker:
    run, label, spec = context.run, operator.info.label, operator.use.typed.inputs[0].spec
    if isinstance(node, PaddedBatch):
        return padding_stacker(node.padding, run, label, spec, node.gives_arrays)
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
    if (box := node.box) is None:
        return Stacker(context.run, label, stacking.stack)
    return Stacker(context.run, label, lambda rows, _: box(rows), is_native=False)


@builds(Window)
def _window(node: Window, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    label = operator.info.label
    shape = node.size, node.shift, node.stride, node.drop_remainder
    stacker = _collector(node, label, context)
    return window.Window(context.run, label, inputs[0], stacker, *shape, is_lockstep(operator))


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
