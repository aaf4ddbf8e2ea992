"""The trace that this thread is running, if any."""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from types import CodeType, FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np

from ..ir import Location, Node, Value, constant, ops
from .growth import bytes_held

T = TypeVar("T")

MOST_PATHS = 64
#: More decisions on one path most likely mean a loop, so the first strategy gives up.
_DEEPEST_FORKED = 16
#: So it does if variables grow past this. A path may run a loop for longer than any row would.
_MOST_GROWN_BYTES = 256 << 10
MOST_OPERATIONS = 4096
#: In all paths and tries together, for the first strategy and for the others.
_MOST_FORKED, _MOST_RETRACED = 2 * MOST_OPERATIONS, 16 * MOST_OPERATIONS
#: Likewise, of Python functions. That many take about 15 seconds.
_MOST_CALLS = 40_000
#: The key under which a sandboxed copy of a function keeps the real one's globals.
REAL_GLOBALS = "<real globals>"
TRUE, FALSE = constant(np.array(True)), constant(np.array(False))


class Untraceable(BaseException):
    """The function does something that is not known to be pure, or has no native form.

    It is a BaseException, and the path records it, in case C code on the way swallows it.
    """

    def __init__(self, reason: str, location: Location | None = None) -> None:
        """`location` is for a statement other than the one that is running."""
        super().__init__(reason)
        self.location = location
        if path := current_path():
            path.refusal = path.refusal or self


class TooLarge(Untraceable):
    pass


class TooManyPaths(TooLarge):
    pass


class Impure(Untraceable):
    """The function uses something that is not known to be pure."""


class Retrace(Untraceable):
    """The trace has added to its `Revisions`, and must start again."""

    def __init__(self) -> None:
        super().__init__("too many of its branches and loops give values that differ in type")
        this_path().refusal = self


class PathRaises(BaseException):
    """Plain Python raises here, so the rows that come this way are left to it."""


#: A function that reads some state, and the value that it gave during the trace.
Assumption = tuple[Callable[[], object], object]


@dataclass
class Revisions:
    """What earlier tries at a trace found that they could not do. Each try then avoids it.

    A position numbers one execution of a statement, and is the same in every try.
    """

    numbers: dict[Hashable, int] = field(default_factory=dict)
    #: The positions whose paths cannot be joined.
    forked: set[int] = field(default_factory=set)
    #: For the position of a loop: how many iterations come before its variables' types settle.
    peeled: Counter[int] = field(default_factory=Counter)
    #: The loops that are too long to unroll.
    rolled: set[int] = field(default_factory=set)
    #: Whether a loop may be rolled only because that is faster, and whether one has been.
    may_roll_for_speed: bool = False
    has_rolled_for_speed: bool = False
    #: In all tries together.
    operations: int = 0
    calls: int = 0
    has_joined: bool = False
    #: The positions at which a join made a traced value out of constants.
    joined_constants: set[int] = field(default_factory=set)
    #: The comprehensions whose items depend on one another, if only by what they draw.
    looped: set[int] = field(default_factory=set)
    #: For each list display whose list gets a length that depends on the data: the list, empty.
    traced_lists: dict[Hashable, tuple[Value, Any]] = field(default_factory=dict)
    #: For a condition, gives the side whose rows are left to Python, if there is one.
    rare_side: Callable[[Value], bool | None] | None = None


class Strategy(Enum):
    """How a trace treats branches. Each may succeed where those before it fail."""

    #: Only `cond` and `FUNCS[i](x)` join, and only code that needs it is rewritten. Paths that stay
    #: apart optimise best: each decodes only its own crop, for example.
    FORK_STATEMENTS = auto()
    JOIN = auto()
    #: All code is rewritten, but nothing joins other than the iterations of a loop.
    FORK = auto()


@dataclass(eq=False)
class TraceContext:
    """What the paths of one try at a trace share."""

    strategy: Strategy = Strategy.FORK_STATEMENTS
    #: The function is the library's, so it has no limit on operations, and no source locations.
    is_trusted: bool = False
    #: What library code read, and a cached trace must check.
    assumptions: list[Assumption] = field(default_factory=list)
    revisions: Revisions = field(default_factory=Revisions)
    #: If not None, the trace notes each statement that it cannot do here, and goes on.
    blockers: list[BaseException] | None = None
    #: If not None, the `Assignments` in which it records those to captured objects.
    assignments: Any = None
    #: By file and name: the variables that a join left unbound, and what to do if one is read.
    unbound: dict[tuple[str, str], Callable[[], NoReturn]] = field(default_factory=dict)
    #: The files whose code is known never to read a variable that it has not assigned.
    well_bound_files: set[str] = field(default_factory=set)
    #: By id: each list that a display made, and where that is.
    displays: dict[int, tuple[list[Any], Hashable]] = field(default_factory=dict)
    #: By id: the merged lists and dicts that a loop is about to return, and nothing else refers to.
    returned: dict[int, object] = field(default_factory=dict)
    #: The `while` nodes, by label.
    loops: dict[Hashable, Node] = field(default_factory=dict)
    refusal: Untraceable | None = None
    #: Why the latest path that was left to Python was.
    last_error: BaseException | None = None
    runs: int = 0
    #: How many joins have merged arrays.
    array_joins: int = 0
    #: The conditions that test whether a number is a Python number or a NumPy scalar.
    weak_type_conditions: set[Value] = field(default_factory=set)
    #: The lookup tables of constant containers, each beside its container.
    tables: dict[object, tuple[Any, object]] = field(default_factory=dict)
    #: For each cached function: the types of each call's arguments, and whether any is traced.
    cached_calls: dict[object, set[tuple[Hashable, bool]]] = field(default_factory=dict)
    #: Whether the row's stream may stand in for a generator such as NumPy's.
    translates_draws: bool = True
    #: The other libraries' generators that it has drawn in place of.
    generators: list[object] = field(default_factory=list)

    @property
    def may_join(self) -> bool:
        return self.strategy is not Strategy.FORK

    def number(self, key: Hashable) -> int:
        numbers = self.revisions.numbers
        return numbers.setdefault(key, len(numbers))

    def count_call(self) -> None:
        self.revisions.calls += 1
        if self.revisions.calls > _MOST_CALLS:
            raise TooManyPaths(f"tracing it takes over {_MOST_CALLS:,} calls of functions")

    def restarted(self) -> "TraceContext":
        kept = self.is_trusted, self.assumptions, self.revisions, self.blockers, self.assignments
        return TraceContext(self.strategy, *kept)


def user_location() -> Location | None:
    frame: FrameType | None = sys._getframe(2)
    while frame is not None and REAL_GLOBALS not in frame.f_globals:
        frame = frame.f_back
    return frame and Location(frame.f_code.co_filename, frame.f_lineno)


def user_variables() -> list[Any]:
    """The values of the variables of all the traced functions that are running."""
    frame: FrameType | None = sys._getframe(1)
    variables: list[Any] = []
    while frame is not None:
        if REAL_GLOBALS in frame.f_globals:
            variables.extend(frame.f_locals.values())
        frame = frame.f_back
    return variables


def _without_negations(condition: Value) -> tuple[Value, bool]:
    """What a condition tests, and whether it is the opposite of that."""
    node = condition.node
    name = node.attrs["loop"].name if node.op is ops.ELEMENTWISE else None
    is_negation = name == "logical_not" or (name == "bitwise_xor" and node.inputs[1] == TRUE)
    if not is_negation or node.inputs[0].dtype != bool:
        return condition, False
    tested, is_negated = _without_negations(node.inputs[0])
    return tested, not is_negated


class Path:
    """One run of the function, taking `planned` at its first branches and `True` after them.

    With `outer`, it is a run of a statement or of one case of a switch, which that path reached.
    """

    def __init__(
        self, context: TraceContext, planned: list[bool], outer: "Path | None" = None
    ) -> None:
        self.context, self.planned, self.outer = context, planned, outer
        self.decisions: dict[Value, bool] = {}
        #: The same without negations, so that `if not x` also decides a later `if x`.
        self._truths: dict[Value, bool] = {}
        #: What holds here besides the decisions: that a case is chosen, or that a loop goes on.
        self.condition: Value = TRUE
        #: False in the rows that Python must run, although the trace goes on.
        self.stays_native: Value = TRUE
        self.returns_if: Value = TRUE
        #: How many `try` statements are open, and the results in them whose rows may fail.
        self.open_tries: int = outer.open_tries if outer else 0
        self.fallible: list[Value] = []
        #: How many `with warnings.catch_warnings()` are open.
        self.catches_warnings = 0
        #: The statement that is running, and how often it has begun each of those inside it.
        self.position: int = outer.position if outer else -1
        self.begun: Counter[int] = Counter()
        #: With its decisions, this tells the path from any other in the trace.
        self.origin: Hashable = outer and outer.identity()
        #: The number of draws so far, as the sum of a traced value and a constant.
        self.draws: tuple[Value, int] = outer.draws if outer else (constant(np.array(0)), 0)
        #: Whether the path is inside an op that was given a seed of its own.
        self.has_own_seed: bool = outer.has_own_seed if outer else False
        #: Whether it is inside a loop or a comprehension whose length depends on the data.
        self.is_for_each_item: bool = outer.is_for_each_item if outer else False
        #: Until something is transposed, each array that NumPy would make is in C order.
        self.keeps_c_order: bool = outer.keeps_c_order if outer else True
        #: Where a sequence was last given a traced index, and the condition that chose the item.
        self.lookup: tuple[CodeType, int, Value] | None = None
        self.operations: float = outer.operations if outer else 0
        self._first_bytes = 0

    @property
    def refusal(self) -> Untraceable | None:
        return self.context.refusal

    @refusal.setter
    def refusal(self, error: Untraceable | None) -> None:
        self.context.refusal = error

    def identity(self) -> Hashable:
        return self.origin, tuple(self.decisions.values())

    def begin(self, statement: int) -> int:
        """The position of this execution of a statement."""
        self.begun[statement] += 1
        return self.context.number((self.position, statement, self.begun[statement]))

    def enter(self, position: int, *case: Hashable) -> None:
        """For a new path, which runs the statement at `position`."""
        self.position, self.origin = position, (self.origin, position, *case)

    def chain(self) -> Iterator["Path"]:
        """This path, and those around it."""
        path: Path | None = self
        while path is not None:
            yield path
            path = path.outer

    def end(self) -> None:
        """For the end of a function: leaves to Python the rows that do not stay native."""
        if self.stays_native == FALSE:
            raise PathRaises
        self.returns_if = self.stays_native

    def _decided(self, condition: Value) -> bool | None:
        tested, is_negated = _without_negations(condition)
        path = next((each for each in self.chain() if tested in each._truths), None)
        return None if path is None else path._truths[tested] != is_negated

    def _has_grown(self, made: int) -> bool:
        held = bytes_held(user_variables())
        self._first_bytes = held if made == 1 else self._first_bytes
        return held - self._first_bytes > _MOST_GROWN_BYTES

    def decide(self, condition: Value) -> bool:
        if condition.array is not None:
            return bool(condition.array)
        if (decided := self._decided(condition)) is not None:
            return decided
        made = len(self.decisions)
        context = self.context
        gives_way = context.strategy is Strategy.FORK_STATEMENTS and not context.is_trusted
        is_too_deep = made + 1 >= (_DEEPEST_FORKED if gives_way else MOST_PATHS)
        if is_too_deep or (gives_way and made and self._has_grown(made)):
            raise TooManyPaths("a loop whose length depends on the data")
        self.decisions[condition] = self.planned[made] if made < len(self.planned) else True
        tested, is_negated = _without_negations(condition)
        self._truths[tested] = self.decisions[condition] != is_negated
        rare_side = context.revisions.rare_side
        if rare_side and rare_side(condition) is self.decisions[condition]:
            raise PathRaises
        return self.decisions[condition]

    def count_operation(self, weight: float = 1) -> None:
        self.operations += weight
        if (context := self.context).is_trusted:
            return
        if self.operations > MOST_OPERATIONS:
            raise TooLarge(f"more than {MOST_OPERATIONS} operations")
        context.revisions.operations += 1
        gives_way = context.strategy is Strategy.FORK_STATEMENTS
        if context.revisions.operations > (_MOST_FORKED if gives_way else _MOST_RETRACED):
            raise TooManyPaths("its branches and loops take too long to trace")

    def next_draw(self) -> tuple[Value, int]:
        base, count = self.draws
        self.draws = base, count + 1
        return base, count


class _Local(threading.local):
    path: Path | None = None


_local = _Local()


def current_path() -> Path | None:
    return _local.path


def this_path() -> Path:
    if _local.path is None:
        raise Untraceable("a traced value outside its function")
    return _local.path


def assume(read: Callable[[], T]) -> T:
    """Returns `read()`. A trace that is under way stays valid only while that gives the same."""
    value = read()
    if _local.path is not None:
        _local.path.context.assumptions.append((read, value))
    return value


def or_else(first: Callable[[], T], second: Callable[[], T]) -> T:
    """`first()`, or `second()` if that cannot be traced. `first` must not refuse after a write."""
    path = this_path()
    refusal = path.refusal
    try:
        return first()
    except (Retrace, TooLarge):
        raise
    except Untraceable:
        path.refusal = refusal
    return second()


def lose_c_order() -> None:
    if _local.path is not None:
        _local.path.keeps_c_order = False


@contextmanager
def tracing_path(path: Path | None) -> Iterator[None]:
    outer, _local.path = _local.path, path
    try:
        yield
    finally:
        _local.path = outer


F = TypeVar("F", bound=Callable[..., Any])
_library: set[object] = set()
_given_proxies: set[object] = set()


def traceable(function: F) -> F:
    """Marks one of our own functions or classes as pure, and as accepting traced values."""
    _library.add(function)
    return function


def is_traceable(candidate: object) -> bool:
    return candidate in _library


def accepts_proxies(function: F) -> F:
    """Marks a library function that only calls or forwards its arguments, so may get proxies."""
    _given_proxies.add(function)
    return function


def is_given_proxies(candidate: object) -> bool:
    return candidate in _given_proxies
