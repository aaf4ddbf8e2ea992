"""Groups elementwise nodes into single passes over memory."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..._runtime.core.program import MOST_OPERANDS
from .. import ir
from ..ir import Node, Value

_MOST_STEPS = MOST_OPERANDS // 3 - 1  # a step brings at most two more inputs


class Pass(NamedTuple):
    """One call of the elementwise kernel. The last step gives its result."""

    steps: list[Node]

    def inputs(self) -> list[Value]:
        operands = (value for step in self.steps for value in step.inputs)
        return list(dict.fromkeys(value for value in operands if value.node not in self.steps))

    def params(self) -> list[int]:
        """As csrc/kernels/elementwise.h describes them."""
        operands = [*self.inputs(), *map(Value, self.steps)]
        words = [len(self.steps)]
        for step in self.steps:
            numbers = [operands.index(value) for value in step.inputs]
            loop = step.params[0]
            words += [loop.address, loop.data, len(numbers), *[*numbers, 0, 0][:3]]
            words += [step.forms[0].dtype.itemsize, loop.result]
        return words


def group(order: Sequence[Node], roots: Sequence[Value], *, fuse: bool) -> list[Node | Pass]:
    """`order`, with each elementwise node inside a Pass."""
    uses = Counter(value.node for node in order for value in set(node.inputs))
    uses.update(value.node for value in roots)
    calls: dict[Node, Node | Pass] = {}
    for node in order:
        if node.op is not ir.ELEMENTWISE:
            calls[node] = node
            continue
        steps: list[Node] = []
        for value in node.inputs if fuse else ():
            producer = calls.get(value.node)
            # A smaller operand would be computed again for everything that it is broadcast to.
            if (
                isinstance(producer, Pass)
                and uses[value.node] == 1
                and value.form.shape == node.forms[0].shape
                and len(steps) + len(producer.steps) < _MOST_STEPS
            ):
                steps += producer.steps
                del calls[value.node]
        calls[node] = Pass([*steps, node])
    return list(calls.values())
