"""Groups elementwise nodes, so that each group goes over memory once."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..._runtime.core.program import MOST_OPERANDS
from ..ir import Node, Value, ops

_MOST_STEPS = MOST_OPERANDS // 3 - 1  # a step brings at most two more inputs
#: These give the same bits, as fast, when the result is one of their operands.
_ALLOW_OVERLAP = ("add", "subtract", "multiply", "divide")


class FusionGroup(NamedTuple):
    """One call of the elementwise kernel. The last step gives its result."""

    steps: list[Node]

    @property
    def operands(self) -> list[Value]:
        read = (value for step in self.steps for value in step.inputs)
        return list(dict.fromkeys(value for value in read if value.node not in self.steps))

    @property
    def works_in_place(self) -> bool:
        """Whether the result may take the memory of the first operand."""
        dtype = self.steps[-1].types[0].dtype
        is_alike = self.operands[0].dtype == dtype and dtype.kind in "iuf"
        return is_alike and self.loop_names()[-1] in _ALLOW_OVERLAP

    def loop_names(self) -> tuple[str, ...]:
        """A combined loop lists each of its operations."""
        return tuple(name for step in self.steps for name in step.attrs["loop"].name.split(", "))

    def parameters(self) -> list[int]:
        """As csrc/kernels/array/elementwise.h describes them."""
        operands = [*self.operands, *map(Value, self.steps)]
        words = [len(self.steps)]
        for step in self.steps:
            numbers = [operands.index(value) for value in step.inputs]
            loop = step.attrs["loop"]
            words += [loop.address, loop.data, len(numbers), *[*numbers, 0, 0][:3]]
            words += [step.types[0].dtype.itemsize, loop.result]
        return words


Call = Node | FusionGroup


def node_of(call: Call) -> Node:
    """The one that gives its results."""
    return call.steps[-1] if isinstance(call, FusionGroup) else call


def overwrites(call: Call, dead: Sequence[Value]) -> bool:
    """Whether it may write to its first operand. `dead` are those that it is the last to read."""
    in_place = call.works_in_place if isinstance(call, FusionGroup) else call.op.updates_input
    return in_place and call.operands[0] in dead and call.operands.count(call.operands[0]) == 1


def group(order: Sequence[Node], roots: Sequence[Value], *, fuse: bool) -> list[Call]:
    """`order`, with each elementwise node inside a group."""
    uses = Counter(value.node for node in order for value in set(node.operands))
    uses.update(value.node for value in roots)
    calls: dict[Node, Call] = {}
    for node in order:
        if node.op is not ops.ELEMENTWISE:
            calls[node] = node
            continue
        steps: list[Node] = []
        for value in node.inputs if fuse else ():
            producer = calls.get(value.node)
            # A smaller operand would be computed again for everything that it is broadcast to.
            if (
                isinstance(producer, FusionGroup)
                and uses[value.node] == 1
                and value.shape == node.types[0].shape
                and len(steps) + len(producer.steps) < _MOST_STEPS
            ):
                steps += producer.steps
                del calls[value.node]
        calls[node] = FusionGroup([*steps, node])
    return list(calls.values())
