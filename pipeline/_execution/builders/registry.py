"""Finds each operator's builder: by the operator's class, or else by its node's."""

from collections.abc import Callable
from functools import singledispatch

from ..._plan.logical.node import Node
from ..._plan.physical.operators import Mode, Operator
from ..._plan.traversal import post_order
from ..._runtime.core.iterator import Iterator
from ..iteration import Context

Inputs = list[Iterator]
Builder = Callable[..., Iterator]


@singledispatch
def _builders(node: Node, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    kind, arguments = node.iterator()
    iterator = kind(context.run, operator.info.label, *inputs, *arguments)
    iterator.counts_only = operator.use.typed.saves_only_a_count
    return iterator


def builds(kind: type) -> Callable[[Builder], Builder]:
    """Registers a function of `(node, operator, inputs, context)`."""
    return _builders.register(kind)


def is_lockstep(operator: Operator) -> bool:
    """It pulls from Python on the caller's thread, so it must take no more rows than it needs."""
    return operator.mode is Mode.RUNS_PYTHON


def build(context: Context) -> Iterator:
    """The last iterator of the context's plan."""
    default, stack = _builders.dispatch(object), list[Iterator]()
    for operator in post_order(context.plan.root):
        node, builder = operator.use.node, _builders.dispatch(type(operator))
        builder = _builders.dispatch(type(node)) if builder is default else builder
        first = len(stack) - len(operator.inputs)
        stack[first:] = [builder(node, operator, stack[first:], context)]
    return stack[0]
