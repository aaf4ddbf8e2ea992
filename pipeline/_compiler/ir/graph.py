"""Ops, nodes, values and regions.

A region is given by the way it ends. Its nodes are not listed: each belongs to the innermost region
that holds all its uses. So equal computations are one node, and an unused node does not exist.
"""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..._base.weak import WeakValues
from ..._runtime.core.writer import Constant
from ..._types.spec import DType, Shape, Spec
from .types import Dim, TensorType

#: A larger captured array is borrowed, so later changes to it reach the program.
LARGEST_COPIED = 1 << 20
#: A constant up to this size is put in C order.
_LARGEST_REORDERED = 256

#: The op table. Constructing an `Op` adds it.
OPS: dict[str, "Op"] = {}


class Effect(Enum):
    """What a result depends on besides the inputs. Such a node is never folded to a constant."""

    #: The op's first input counts earlier draws, and its first attribute is `stream`.
    DRAWS = "draws"
    READS_FILES = "reads files"


@dataclass(frozen=True, eq=False)
class Op:
    """The declaration of an operation. Its kernel is the C function `pl_kernel_<name>`."""

    name: str
    #: Gives the result types, from the inputs, the regions and (by keyword) the attributes. It must
    #: not raise for sizes that conflict: the kernel fails those rows.
    type_rule: Callable[..., TensorType | Sequence[TensorType]]
    #: The kernel's parameters, in order. It reads `dtype` and `shape` from its result instead.
    attributes: tuple[str, ...] = ()
    effect: Effect | None = None
    #: The result shares the memory of the first input.
    is_view: bool = False
    #: The first result is the first input with a part changed, so it may reuse that memory.
    updates_input: bool = False
    #: Gives the kernel's parameters from the attributes, where those are laid out differently.
    parameters: Callable[..., tuple[Any, ...]] | None = None
    #: False if the executor itself implements it.
    has_kernel: bool = True

    def __post_init__(self) -> None:
        OPS[self.name] = self


INPUT = Op(
    "input",
    lambda index, dtype, shape: TensorType(dtype, shape),
    ("index", "dtype", "shape"),
    has_kernel=False,
)
CONSTANT = Op(
    "constant",
    lambda value: TensorType(value.array.dtype, value.array.shape),
    ("value",),
    has_kernel=False,
)


class Location(NamedTuple):
    """A line of the user's code."""

    filename: str
    line: int | None

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}"


class Node:
    """One application of an op. Nodes are immutable, and `make` interns them."""

    __slots__ = ("__weakref__", "attrs", "inputs", "location", "op", "operands", "regions", "types")

    def __init__(
        self,
        op: Op,
        inputs: tuple["Value", ...],
        attrs: Mapping[str, Any],
        regions: tuple["Region", ...] = (),
        location: Location | None = None,
    ) -> None:
        self.op, self.inputs, self.attrs, self.regions = op, inputs, attrs, regions
        #: Where it was first computed. None for an input, a constant or the library's own work.
        self.location = location
        #: The inputs, and the values that the regions return.
        self.operands = inputs
        for region in regions:
            self.operands += region.values if isinstance(region, Return) else ()
        types = op.type_rule(*inputs, *regions, **attrs)
        self.types = (types,) if isinstance(types, TensorType) else tuple(types)

    def results(self) -> list["Value"]:
        return [Value(self, slot) for slot in range(len(self.types))]

    def replace(self, *inputs: "Value", **attrs: Any) -> "Node":
        """The same op on other inputs, with any given attributes changed."""
        return make(self.op, inputs, {**self.attrs, **attrs}, self.regions, self.location)

    def derive(self, op: Op, /, *inputs: "Value", **attrs: Any) -> "Node":
        """A node of another op, at the same source location."""
        return make(op, inputs, attrs, (), self.location)


class _LargeReads(threading.local):
    #: How often this thread has asked for the contents of a borrowed constant.
    count = 0


large_reads = _LargeReads()


class Value(NamedTuple):
    """One result of a node."""

    node: Node
    slot: int = 0

    @property
    def type(self) -> TensorType:
        return self.node.types[self.slot]

    @property
    def dtype(self) -> DType:
        return self.node.types[self.slot].dtype

    @property
    def dims(self) -> tuple[Dim, ...]:
        return self.node.types[self.slot].dims

    @property
    def shape(self) -> Shape:
        return self.node.types[self.slot].shape

    @property
    def rank(self) -> int:
        return len(self.node.types[self.slot].dims)

    @property
    def array(self) -> NDArray[Any] | None:
        """Its contents, if it is a constant. A trace that asks for them then depends on them."""
        if (array := self.memory) is not None:
            self.note_read()
        return array

    def note_read(self) -> None:
        if (array := self.memory) is not None and array.nbytes > LARGEST_COPIED:
            large_reads.count += 1

    @property
    def memory(self) -> NDArray[Any] | None:
        """As `array`, for a caller that looks only at the strides, or at whether there is one."""
        return self.node.attrs["value"].array if self.node.op is CONSTANT else None

    def constant_int(self) -> int | None:
        return None if (array := self.array) is None else int(array)


class Return(NamedTuple):
    """Ends a region, and gives these results to the node or graph that owns it."""

    values: tuple[Value, ...]


class If(NamedTuple):
    """Ends a region by continuing in one of two others. To join them again, use a switch."""

    condition: Value
    then: "Region"
    otherwise: "Region"


class Exit(Enum):
    """Ends a region with no results."""

    #: Python runs the row instead, and raises what it raises.
    RAISE = "raise"
    #: A filter rejects the row.
    DROP = "drop"


Region = Return | If | Exit


class Graph(NamedTuple):
    """A whole function of one row."""

    inputs: tuple[Value, ...]
    body: Region


_nodes: WeakValues[Node] = WeakValues()


def make(
    op: Op,
    inputs: tuple[Value, ...],
    attrs: Mapping[str, Any],
    regions: tuple[Region, ...] = (),
    location: Location | None = None,
) -> Node:
    """Returns the existing node if there is an equal one. The location is not compared."""
    values = map(attrs.__getitem__, op.attributes)
    key = (op, inputs, regions, *[v.hex() if type(v) is float else v for v in values])
    return _nodes.get(key) or _nodes.setdefault(key, Node(op, inputs, attrs, regions, location))


def constant(array: NDArray[Any] | Constant) -> Value:
    """An array is copied unless it is large. Equal copies are one node.

    So a table that a function makes is the same on each path, as is all that is computed from it.
    """
    if isinstance(array, Constant):
        return Value(Node(CONSTANT, (), {"value": array}))
    if array.nbytes > LARGEST_COPIED:
        return constant(Constant(array))
    copy = array.copy("C" if array.nbytes <= _LARGEST_REORDERED else "K")
    contents = tuple(copy.flat) if copy.dtype.hasobject else copy.ravel("K").tobytes()
    key: Hashable = (copy.dtype, copy.shape, copy.strides, contents)
    return Value(_nodes.get(key) or _nodes.setdefault(key, constant(Constant(copy)).node))


def captured_constant(array: NDArray[Any]) -> Value:
    """As `constant`, but a trace may capture thousands, so only small ones are compared."""
    is_compared = not _LARGEST_REORDERED < array.nbytes <= LARGEST_COPIED
    return constant(array if is_compared else Constant(array.copy("K")))


def arguments(spec: Spec) -> tuple[Value, ...]:
    """New inputs for a graph, so that it shares no symbol or location with another."""
    return tuple(
        Value(Node(INPUT, (), {"index": index, "dtype": leaf.dtype, "shape": leaf.shape or ()}))
        for index, leaf in enumerate(spec.leaves)
    )
