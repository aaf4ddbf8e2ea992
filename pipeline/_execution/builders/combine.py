"""`zip`, `concatenate` and the mixtures."""

from functools import partial

import numpy as np

from ..._plan.logical.combine import Choose, Concatenate, WeightedRoundRobin, Zip
from ..._plan.logical.virtual_shards import RoundRobin
from ..._plan.physical.operators import Dispatch, Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.structure import Layout, Structure
from ..._runtime.iterators import combine, dispatch, round_robin
from ..._types.spec import joined_layout
from ..iteration import Context
from .registry import Inputs, builds, is_lockstep


def join_layouts(structure: Structure, *layouts: Layout) -> LayoutPlan:
    return LayoutPlan(joined_layout(structure, *layouts))


@builds(Zip)
def _zip(node: Zip, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    typed = operator.use.typed
    expected = typed.spec and [each.spec.layout() for each in typed.inputs if each.spec]
    plans = LayoutPlans(context.run, partial(join_layouts, node.structure), expected, len(inputs))
    # Python must not run ahead of other Python, or of an input that may end. A counter does not.
    lockstep = is_lockstep(operator) and type(node) is Zip and len(inputs) > 1
    iterator = combine.Zip(context.run, operator.info.label, inputs, plans, node.lead, lockstep)
    iterator.counts_only = typed.saves_only_a_count
    return iterator


@builds(Concatenate)
def _concatenate(
    node: Concatenate, operator: Operator, inputs: Inputs, context: Context
) -> Iterator:
    iterator = combine.Concatenate(context.run, operator.info.label, inputs)
    iterator.counts_only = operator.use.typed.saves_only_a_count
    return iterator


@builds(Dispatch)
def _dispatch(node: Concatenate, operator: Dispatch, inputs: Inputs, context: Context) -> Iterator:
    lists = list(map(context.iteration.lists.pop, operator.lists))
    starts = np.array(operator.starts, np.int64)
    return dispatch.Dispatch(context.run, operator.info.label, inputs, starts, lists)


@builds(Choose)
def _choose(node: Choose, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    label, seed = operator.info.label, context.seed(operator.use)
    return combine.Choose(context.run, label, inputs, node.weights, seed, node.stops_at_empty)


@builds(WeightedRoundRobin)
def _by_size(
    node: WeightedRoundRobin, operator: Operator, inputs: Inputs, context: Context
) -> Iterator:
    label, stops = operator.info.label, node.stops_at_empty
    return round_robin.WeightedRoundRobin(context.run, label, inputs, node.weights, stops)


@builds(RoundRobin)
def _in_turn(node: RoundRobin, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    return round_robin.RoundRobin(context.run, operator.info.label, inputs)
