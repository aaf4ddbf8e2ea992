"""What every node of a dataset's graph answers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..._base import checks
from ..._base.secrets import redacted
from ..._runtime.core.iterator import Iterator as NativeIterator
from ..._types.options import Options
from ..._types.spec import Spec
from ..piece import Mode, Piece
from ..planner import Planner
from ..seeds import Randomness

INFINITE = checks.INFINITE_CARDINALITY
UNKNOWN = checks.UNKNOWN_CARDINALITY


class Node:
    inputs: tuple["Node", ...] = ()
    randomness: Randomness | None = None
    #: The user's `name=`.
    name: str | None = None
    #: What `peek_spec` found, once it has looked.
    peeked: Spec | None = None
    #: False if a reader chose how it reads, so that the user has no argument to change.
    takes_advice = True
    #: A pass over it has said that some of its data is untidy.
    has_warned_of_flaw = False
    #: Of the labels that it gives, if they have names.
    class_names: Sequence[str] | None = None
    #: Its own draws decide which elements come, or in what order.
    draws_order = False
    opens_shuffling_generators = False

    def describe(self) -> str:
        """For people, such as `batch(32)`."""
        raise NotImplementedError

    def signature(self) -> str | None:
        """What must be the same for a saved state to load. None if the node changes no element.

        It is part of the state format, so it never changes, and holds no path and no function.
        """
        return self.describe()

    def cardinality(self) -> int:
        return UNKNOWN

    def spec(self) -> Spec:
        """It may run Python stages on their first element."""
        return self.inputs[0].spec()

    def lower(self, plan: Planner) -> Piece:
        raise NotImplementedError

    @property
    def label(self) -> str:
        shown = redacted(self.describe())
        return shown if self.name is None else f"{shown} {self.name!r}"

    @property
    def is_indexable(self) -> bool:
        """Whether it can lower to Positions and maps."""
        return False

    @property
    def counts_only(self) -> bool:
        """Whether its state is only how many rows it has given. Part of the state format."""
        return False

    def known_spec(self) -> Spec | None:
        """The spec, if it can be had without running Python."""
        plan = Planner.scratch()
        plan.arguments = defaultdict(int)
        return self.lower(plan).spec

    def functions(self) -> list[Callable[..., Any]]:
        """The user's code, which a cache file must notice changes to."""
        return []

    def user_objects(self) -> list[Any]:
        """The user's objects, through which a cache file follows their code and values."""
        return self.functions()

    def contents(self) -> object:
        """Plain data that changes when the node's data does, beyond what `signature` says."""
        return None

    @property
    def reshuffles(self) -> bool:
        """Whether its elements come in another order each epoch."""
        each_epoch = self.randomness is not None and self.randomness.each_epoch
        return any(node.reshuffles for node in self.inputs) or (each_epoch and self.draws_order)

    @property
    def is_endless(self) -> bool:
        """As in tf.data, the cardinality of some endless datasets is unknown."""
        return self.cardinality() == INFINITE

    @property
    def reads_files(self) -> bool:
        """As streams, and not counting the datasets that `interleave` opens."""
        return any(node.reads_files for node in self.inputs)

    @property
    def may_read_files(self) -> bool:
        """As streams, counting the datasets that `interleave` opens."""
        return any(node.may_read_files for node in self.inputs)

    def walk(self) -> Iterator["Node"]:
        """Inputs first. A node that is used twice comes twice."""
        for node in self.inputs:
            yield from node.walk()
        yield self

    def options(self) -> Options:
        merged = Options()
        for node in self.inputs:
            merged = merged.merge(node.options())
        return merged


class Unary(Node):
    #: It may stop before its input does.
    may_end = False

    def __init__(self, source: Node) -> None:
        self.source = source
        self.inputs = (source,)

    @property
    def is_endless(self) -> bool:
        count = self.cardinality()
        return count == INFINITE or (
            count == UNKNOWN and not self.may_end and self.source.is_endless
        )

    def on_top(self, plan: Planner, make: Callable[[NativeIterator], NativeIterator]) -> Piece:
        """Lowers to one iterator over the finished input, with the same elements."""
        piece = self.source.lower(plan)
        iterator, mode = plan.finish(piece)
        plan.line(self.label)
        return self.piece(make(iterator), piece.spec, mode)

    def piece(self, iterator: NativeIterator, spec: Spec | None, mode: Mode) -> Piece:
        iterator.counts_only = self.counts_only
        return Piece(iterator, spec, mode)


class Transparent(Unary):
    """One row for each input row, in the same order."""

    def cardinality(self) -> int:
        return self.source.cardinality()

    @property
    def is_indexable(self) -> bool:
        return self.source.is_indexable

    @property
    def counts_only(self) -> bool:
        return self.source.counts_only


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


def length_of(node: Node) -> int:
    count = node.cardinality()
    if count < 0:
        unknown = "of unknown length; assert_cardinality(n) declares one"
        raise TypeError(f"the dataset is {'infinite' if count == INFINITE else unknown}")
    return count
