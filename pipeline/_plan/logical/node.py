"""The base classes of the logical graph.

A node holds its parameters and its inputs. Its rules, such as `cardinality` and `spec`, look only
at what is known of those inputs; `analysis.typed` applies them to a whole graph. What changes as
a dataset runs is kept in objects that the node refers to, and that its copies share.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from ..._base import checks
from ..._base.secrets import redacted
from ..._runtime.core.iterator import Iterator
from ..._types.options import Options
from ..._types.spec import Spec
from ..traversal import post_order
from .randomness import Randomness

INFINITE = checks.INFINITE_CARDINALITY
UNKNOWN = checks.UNKNOWN_CARDINALITY

#: A native iterator's class, and its arguments after the run, the label and the input.
IteratorCall = tuple[Callable[..., Iterator], tuple[Any, ...]]


class Facts(Protocol):
    """What a rule may ask about an input. `TypedNode` describes each."""

    @property
    def cardinality(self) -> int: ...
    @property
    def is_endless(self) -> bool: ...
    @property
    def is_indexable(self) -> bool: ...
    @property
    def spec(self) -> Spec | None: ...


Inputs = Sequence[Facts]


class Node:
    inputs: tuple["Node", ...] = ()
    #: A node that has one takes a seed in each epoch.
    randomness: Randomness | None = None
    #: The user's `name=`.
    name: str | None = None
    #: The names of the labels that it gives.
    class_names: Sequence[str] | None = None
    #: What the user says that its elements are.
    declared: Spec | None = None
    #: Settings for the whole pipeline.
    own_options: Options | None = None
    #: False if a reader made it, so that a profile must not advise changing its arguments.
    takes_advice = True
    #: Its own draws decide which elements come, or in what order.
    draws_order = False
    #: Whether its saved position is only a count of rows. None means: if its inputs' all are.
    #: This is part of the state format.
    saves_only_a_count: bool | None = False
    #: How many of its first inputs its spec depends on. None means all.
    spec_arity: int | None = None

    def signature(self) -> str | None:
        """Its stored name and parameters, which must match for a saved state to load.

        States and caches hold it, so it never changes, and names no path and no function. It is
        None if the node changes no element.
        """
        raise NotImplementedError

    def describe(self) -> str:
        """For messages and `explain`. Override it to change what people see."""
        return str(self.signature())

    @property
    def label(self) -> str:
        shown = redacted(self.describe())
        return shown if self.name is None else f"{shown} {self.name!r}"

    def check(self, inputs: Inputs) -> None:
        """Raises, as the dataset is built, if the node cannot take these inputs."""

    def spec(self, specs: Sequence[Spec]) -> Spec | None:
        """None if only a trace, or else its first element, can tell."""
        return specs[0]

    def cardinality(self, inputs: Inputs) -> int:
        return UNKNOWN

    def is_endless(self, inputs: Inputs) -> bool:
        """Asked if the cardinality is unknown, which, as in tf.data, it may be for endless data."""
        return False

    def is_indexable(self, inputs: Inputs) -> bool:
        return False

    def runs_python(self, inputs: Inputs) -> bool:
        """Other than for a function that does not compile."""
        return False

    def iterator(self) -> IteratorCall:
        """Enough for a node with one input. Any other has a builder, in `_execution.builders`."""
        raise NotImplementedError

    def functions(self) -> list[Callable[..., Any]]:
        """The user's code, which a cache file must notice changes to."""
        return []

    def user_objects(self) -> list[Any]:
        """The user's objects, through which a cache file follows their code and values."""
        return self.functions()

    def contents(self) -> object:
        """Plain data that changes when the node's data does, beyond what `signature` says."""
        return None

    def walk(self) -> list["Node"]:
        """Inputs first. A node that is used twice comes twice."""
        return post_order(self)

    def options(self) -> Options:
        merged = Options()
        for node in self.walk():
            merged = merged if node.own_options is None else merged.merge(node.own_options)
        return merged


class Unary(Node):
    def __init__(self, source: Node) -> None:
        self.inputs = (source,)

    @property
    def source(self) -> Node:
        return self.inputs[0]

    def is_endless(self, inputs: Inputs) -> bool:
        return inputs[0].is_endless


class Transparent(Unary):
    """Gives one row for each row of its input, in the same order."""

    saves_only_a_count: bool | None = None

    def cardinality(self, inputs: Inputs) -> int:
        return inputs[0].cardinality

    def is_indexable(self, inputs: Inputs) -> bool:
        return inputs[0].is_indexable


class Keyed(Unary):
    """Its input is a map over `elements`, which gives a tuple of keys and, last, the element."""

    def __init__(self, source: Node, elements: Node) -> None:
        super().__init__(source)
        self.elements = elements

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return specs[0].child(-1)


def name_of(function: Any) -> str:
    inner = getattr(function, "func", None) if type(function).__name__ == "partial" else None
    if inner is not None:
        return name_of(inner)
    has_name = type(function).__module__ in ("builtins", "numpy")
    return str(getattr(function, "__name__", "") if has_name else "") or type(function).__name__


def node_of(dataset: Any, name: str) -> Node:
    node = getattr(dataset, "_traced_node", None)
    if not isinstance(node, Node):
        raise TypeError(f"{name} must be a Dataset, got {dataset!r:.100}")
    return node
