"""A traced function: a tree of branches over one shared graph of pure operations."""

import threading
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.weak import WeakValues
from ..._runtime.core.writer import Constant
from ..._types.spec import DType, Shape


@dataclass(frozen=True, eq=False)
class Op:
    """`name` is also the kernel's, in csrc/kernels/list.h."""

    name: str
    is_view: bool = False
    #: Its first parameter picks its key: twice its stage, plus 1 if it has a seed of its own. The
    #: second and its first input number its draw.
    is_random: bool = False
    reads_files: bool = False
    #: Its result is its first input with a part changed, so it may take over that memory.
    edits: bool = False


INPUT = Op("input")
CONSTANT = Op("constant")
ELEMENTWISE = Op("elementwise")
ASSIGN = Op("assign", edits=True)
BROADCAST = Op("broadcast", is_view=True)
CROP = Op("crop", is_view=True)
DECODE_IMAGE = Op("decode_image")
DIMENSION = Op("dimension")
FLIP_IF = Op("flip_if", is_view=True)
IMAGE_SIZE = Op("image_size")
INDEX = Op("index", is_view=True)
PARSE_EXAMPLE = Op("parse_example")
#: Inputs: the number of a case, then each case's results. A parameter for each case says whether
#: it has any, or is left to Python. Only the chosen case is computed.
SWITCH = Op("switch")
TRANSPOSE = Op("transpose", is_view=True)


class Loop(NamedTuple):
    """The one parameter of an ELEMENTWISE node."""

    name: str
    address: int
    data: int = 0
    #: Which one, for a loop with two results.
    result: int = 0


class TensorType(NamedTuple):
    dtype: DType
    shape: Shape


SIZE = TensorType(np.dtype(np.int64), ())


class Node:
    """Interned by `make`, so that equal computations are one object, on every path."""

    __slots__ = ("__weakref__", "forms", "inputs", "op", "params")

    op: Op
    inputs: tuple["Value", ...]
    params: tuple[Any, ...]
    forms: tuple[TensorType, ...]

    def results(self) -> list["Value"]:
        return [Value(self, slot) for slot in range(len(self.forms))]


#: A larger captured array is borrowed, so later changes to it reach the program.
LARGEST_COPIED = 1 << 20


class _LargeReads(threading.local):
    #: How often this thread has asked for the contents of a borrowed constant.
    count = 0


large_reads = _LargeReads()


class Value(NamedTuple):
    node: Node
    slot: int = 0

    @property
    def form(self) -> TensorType:
        return self.node.forms[self.slot]

    @property
    def array(self) -> NDArray[Any] | None:
        """Its contents, if it is a constant. A trace that asks for them then depends on them."""
        self.note_read()
        return self.memory

    def note_read(self) -> None:
        if (array := self.memory) is not None and array.nbytes > LARGEST_COPIED:
            large_reads.count += 1

    @property
    def memory(self) -> NDArray[Any] | None:
        """As `array`, for a caller that looks only at the strides, or at whether there is one."""
        return self.node.params[0].array if self.node.op is CONSTANT else None


_nodes: WeakValues[Node] = WeakValues()
_LARGEST_COMPARED = 256


def _intern(
    key: Hashable, op: Op, inputs: tuple[Value, ...], params: tuple[Any, ...], *forms: TensorType
) -> Node:
    node = Node()
    node.op, node.inputs, node.params, node.forms = op, inputs, params, forms
    return node if key is None else _nodes.setdefault(key, node)


def make(
    op: Op, inputs: Iterable[Value], params: Iterable[Any], forms: Iterable[TensorType]
) -> Node:
    inputs, params, forms = tuple(inputs), tuple(params), tuple(forms)
    exact = tuple(param.hex() if type(param) is float else param for param in params)
    return _intern((op, inputs, exact, forms), op, inputs, params, *forms)


def constant(array: NDArray[Any] | Constant) -> Value:
    """Small arrays are copied, and equal ones merged. Larger ones are borrowed."""
    key: Hashable = None
    if not isinstance(array, Constant):
        if array.nbytes <= _LARGEST_COMPARED:
            contents = tuple(array.flat) if array.dtype.hasobject else array.tobytes()
            key = (array.dtype, array.shape, contents)
            if (known := _nodes.get(key)) is not None:
                return Value(known)
            array = array.copy()
        array = Constant(array)
    form = TensorType(array.array.dtype, array.array.shape)
    return Value(_intern(key, CONSTANT, (), (array,), form))


def argument(index: int, form: TensorType) -> Value:
    return Value(make(INPUT, (), (index,), (form,)))


class Return(NamedTuple):
    values: tuple[Value, ...]


class Branch(NamedTuple):
    condition: Value
    yes: "Tree"
    no: "Tree"


class Raise(NamedTuple):
    """Python is to run the row, and raise what it raises."""


class Drop(NamedTuple):
    """A filter rejects the row."""


Tree = Return | Branch | Raise | Drop


def cases_of(switch: Node) -> list[tuple[Value, ...] | None]:
    values, width = iter(switch.inputs[1:]), len(switch.forms)
    return [tuple(islice(values, width)) if given else None for given in switch.params]


def paths(tree: Tree, conditions: tuple[Value, ...] = ()) -> Iterator[tuple[Value, ...]]:
    """For each way through the tree, every value that it needs."""
    if isinstance(tree, Branch):
        yield from paths(tree.yes, (*conditions, tree.condition))
        yield from paths(tree.no, (*conditions, tree.condition))
    else:
        yield (*conditions, *(tree.values if isinstance(tree, Return) else ()))


def returns(tree: Tree) -> Iterator[Return]:
    if isinstance(tree, Branch):
        yield from returns(tree.yes)
        yield from returns(tree.no)
    elif isinstance(tree, Return):
        yield tree


def in_order(roots: Iterable[Value], known: Container[Node] = ()) -> list[Node]:
    """The nodes that `roots` need, each after its inputs."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root.node, False) for root in reversed(list(roots))]
    while stack:
        node, inputs_done = stack.pop()
        if inputs_done:
            order.append(node)
        elif node not in seen and node not in known:
            seen.add(node)
            stack.append((node, True))
            stack += [(value.node, False) for value in node.inputs[::-1] if value.node not in seen]
    return order


def nodes_of(tree: Tree) -> list[Node]:
    return in_order(value for path in paths(tree) for value in path)


def count_uses(tree: Tree) -> Counter[Node]:
    """How many nodes and results read each node, on the path where most do."""
    uses: Counter[Node] = Counter()
    for path in paths(tree):
        used = Counter(value.node for node in in_order(path) for value in set(node.inputs))
        uses |= used + Counter(value.node for value in path)
    return uses


#: Given a node and its rewritten inputs, gives its results anew, or None to keep its operation.
Rule = Callable[[Node, tuple[Value, ...]], list[Value] | None]


def rewrite(tree: Tree, rule: Rule) -> Tree:
    results: dict[Node, list[Value]] = {}

    def updated(value: Value) -> Value:
        return results[value.node][value.slot]

    for node in nodes_of(tree):
        inputs = tuple(map(updated, node.inputs))
        replaced = rule(node, inputs)
        if replaced is None:
            same = inputs == node.inputs
            replaced = (node if same else make(node.op, inputs, node.params, node.forms)).results()
        results[node] = replaced

    def rebuilt(tree: Tree) -> Tree:
        if isinstance(tree, Branch):
            return Branch(updated(tree.condition), rebuilt(tree.yes), rebuilt(tree.no))
        return Return(tuple(map(updated, tree.values))) if isinstance(tree, Return) else tree

    return rebuilt(tree)


def replace_returns(tree: Tree, replacement: Callable[[tuple[Value, ...]], Tree]) -> Tree:
    if isinstance(tree, Branch):
        yes, no = (replace_returns(side, replacement) for side in (tree.yes, tree.no))
        return Branch(tree.condition, yes, no)
    return replacement(tree.values) if isinstance(tree, Return) else tree


def compose(first: Tree, second: Tree, stage: int, *, filters: bool = False) -> Tree:
    """`second` applied to the results of `first`, drawing its random numbers as `stage`.

    With `filters`, it gives one bool, which says whether those results are kept.
    """

    def applied(values: tuple[Value, ...]) -> Tree:
        def substitute(node: Node, inputs: tuple[Value, ...]) -> list[Value] | None:
            if node.op is INPUT:
                return [values[node.params[0]]]
            if node.op.is_random:
                params = 2 * stage + node.params[0] % 2, *node.params[1:]
                return make(node.op, inputs, params, node.forms).results()
            return None

        tree = rewrite(second, substitute)
        if not filters:
            return tree
        return replace_returns(tree, lambda verdict: Branch(verdict[0], Return(values), Drop()))

    return replace_returns(first, applied)
