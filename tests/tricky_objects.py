"""Objects, classes and the standard library. See tricky.py."""

import collections
import copy
import dataclasses
import decimal
import enum
import functools
import itertools
import numbers
import sys
import typing
import weakref
from collections.abc import Mapping, Sequence
from types import SimpleNamespace

import numpy as np

from tests.tricky import case, expressions
from tests.tricky_control_flow import pure

NOT_GIVEN = object()
LIMITS = {np.uint8: 255, np.int64: 99, float: 1}
ORDERED = collections.OrderedDict(a=1, b=2)
table = None


class Mode(str, enum.Enum):  # noqa: UP042
    UP = "up"
    DOWN = "down"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 3


class Unit(enum.Enum):
    HOUR = 60

    def minutes(self, count):
        return self.value * count


@dataclasses.dataclass(frozen=True)
class Box:
    low: int
    high: int = 9
    tags: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        object.__setattr__(self, "size", self.high - self.low)


class Positive:
    def __set_name__(self, owner, name):
        self.name = "_" + name

    def __get__(self, instance, owner):
        return getattr(instance, self.name)

    def __set__(self, instance, value):
        setattr(instance, self.name, abs(value))


class Vector:
    scale = 2
    first = Positive()

    def __init__(self, first, second):
        self.first, self.__second = first, second

    @classmethod
    def twice(cls, value):
        return cls(value, value * cls.scale)

    @property
    def second(self):
        return self.__second

    @second.setter
    def second(self, value):
        self.__second = value + 1

    def __add__(self, other):
        return type(self)(self.first + other.first, self.second + other.second)

    def __len__(self):
        return 2

    def __iter__(self):
        yield from (self.first, self.second)

    def __getitem__(self, index):
        return (self.first, self.second)[index]


class Shifted(Vector):
    scale = 3

    def __init__(self, first, second):
        super().__init__(first - 4, second)


class Settings:
    def __init__(self, **values):
        self._values = values

    def __getattr__(self, name):
        if name not in self._values:
            raise AttributeError(f"{type(self).__name__} has no {name}")
        return self._values[name]


SETTINGS, VECTOR = Settings(gain=3), Vector(1, 2)


@functools.singledispatch
def doubled(value):
    return value


@doubled.register
def _(value: np.integer):
    return value * 2


@functools.lru_cache
def ramp(size):
    return np.arange(size) * 2


def negated(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return -function(*args, **kwargs) * len(function.__name__)

    return wrapper


@negated
def halved(x):
    return x / 2


@pure()
def makes_and_changes_objects(x):
    vector = Shifted.twice(x) + Shifted(1, x)
    vector.second += 5
    first, second = vector
    return first, second, vector[-1], len(vector), VECTOR.second, bool(vector)


@pure()
def changes_an_object_in_many_ifs(x):
    state = SimpleNamespace(total=x, vector=Vector(x, 0))
    for k in range(9):
        if (x + k) % 3:
            state.total += k
            state.vector.first -= k
        state.latest = Vector(k, x) if x > k else Vector(x, k)
    return state.total, state.vector.first, state.latest.second


@pure()
def changes_an_object_in_a_loop(x):
    vector = Vector(1, 0)
    for i in range(x):
        vector.first = vector.first - 3 * i
    return vector.first


@pure()
def makes_a_frozen_dataclass(x):
    box, other = Box(x), Box(high=2, low=1)
    box.tags.append(x)
    return box.size, other.size, len(box.tags), len(other.tags)


@pure(native=False)
def assigns_to_a_frozen_dataclass(x):
    box = Box(x)
    box.low = 0
    return box.low


@pure()
def uses_a_sentinel(x, limit=NOT_GIVEN, flag=True):
    from math import floor as down

    return down(x / 2) if limit is NOT_GIVEN and flag is not False else limit


@pure()
def a_closure_counts(x):
    count = 0

    def step():
        nonlocal count
        count += 1
        return x * count

    return step() + step()


@pure(vectors=True)
def copies_deeply(x):
    row = {"x": x, "again": x, "sizes": [1]}
    deep, shallow = copy.deepcopy(row), copy.copy(row)
    deep["x"] += 1
    shallow["sizes"].append(2)
    return x, deep["again"], len(row["sizes"]), len(deep["sizes"])


@case()
def fills_a_global_once(log):
    globals()["table"] = None

    def function(x):
        global table
        if table is None:
            log.append("filled")
            table = np.arange(9) * 2
        return table[x]

    return function


@case()
def an_inner_function_counts_in_the_outer_closure(log):
    count = 0

    def function(x):
        def step():
            nonlocal count
            count += 1

        step()
        return x + count

    return function


@case()
def a_constructor_has_an_effect(log):
    class Noisy:
        made = log

        def __init__(self):
            self.made.append("made")

    return lambda x: Noisy() and x


@case()
def a_finalizer_has_an_effect(log):
    class Noisy:
        def __del__(self):
            log.append("gone")

    return lambda x: Noisy() and x


@case()
def assigns_to_a_class(log):
    class Counter:
        count = 0

        def __call__(self, x):
            type(self).count += 1
            return x + self.count

    return Counter()


@case()
def an_enum_has_an_effect(log):
    class Noisy(enum.Enum):
        ONE = 1

        def note(self):
            log.append(self.name)

    return lambda x, member=Noisy.ONE: member.note() or x


@case()
def calls_a_function_out_of_a_set(log):
    def note():
        log.append(1)

    return lambda x: [each() for each in set([note])] and x  # noqa: C405


@case()
def an_instance_check_has_an_effect(log):
    class Meta(type):
        def __instancecheck__(cls, value):
            log.append("checked")
            return True

    kind = Meta("Anything", (), {})
    return lambda x: isinstance(x, kind)


@case()
def a_cached_function_is_stale(log):
    offset = [1]
    shifted = functools.cache(lambda n, k=0: n + offset[0])
    shifted(3), shifted(3, k=1)
    offset[0] = 50
    return lambda x: x + shifted(3) + shifted(3, k=1) + shifted(4)


expressions(
    native=True,
    enums=lambda x: (
        x if Mode("up") is Mode.UP else -x,
        Mode.DOWN == "down",
        [mode.value for mode in Mode][1],
        Level["HIGH"] > Level.LOW,
        Unit.HOUR.minutes(x),
        isinstance(Mode.UP, str),
    ),
    types=lambda x: (
        type(x) is np.int64,
        x.__class__.__name__,
        type(int(x)) in (int, float),
        LIMITS[x.dtype.type],
        issubclass(x.dtype.type, np.integer),
        x.dtype.type(3),
    ),
    abstract_classes=lambda x: (
        isinstance(x, numbers.Integral),
        isinstance(x[None], Sequence),
        isinstance(ORDERED, Mapping | None),
        isinstance(ORDERED, collections.OrderedDict),
        isinstance([x], typing.Sequence),
        isinstance(VECTOR, (int, Vector)),
    ),
    optional_attributes=lambda x: (
        x * SETTINGS.gain + getattr(SETTINGS, "bias", 1),
        hasattr(x, "shape"),
        hasattr(int(x), "shape"),
        hasattr(VECTOR, "__len__"),
        hasattr(np, "float64"),
        callable(x),
        callable(halved),
    ),
    decorators=lambda x: (halved(x), doubled(x), doubled(x / 2), ramp(6)[x]),
    identity_of_bools=lambda x: ((x > 2) is np.True_, bool(x) is False, (x > 2) is True),
    iterator_tools=lambda x: functools.reduce(
        lambda total, pair: total + pair[0] * pair[1], itertools.product((x, 1), range(3)), 0
    ),
    constants_of_the_standard_library=lambda x: (
        x + int(decimal.Decimal(5 / 2).quantize(decimal.Decimal("1"), decimal.ROUND_HALF_UP)),
        sys.version_info < (3,),
        len(dict.fromkeys("aba")),
    ),
)
expressions(
    enum_from_the_data=lambda x: Level(int(x)).value,
    int_enum_with_numpy=lambda x: (np.float32(x) * Level.HIGH, int(x) + Level.LOW),
    missing_attribute=lambda x: VECTOR.third,
    identity_of_numbers=lambda x: x is x + 0,
)
expressions(vectors=True, identity_of_arrays=lambda x: (x is np.asarray(x), x is x[:]))


class Store:
    """Its parts refer back to it weakly, and it copies itself in its own way."""

    def __init__(self, value):
        self.part = SimpleNamespace(owner=weakref.ref(self), value=value)

    def __copy__(self):
        return Store(self.part.value + 100)

    def __setattr__(self, name, value):
        if (found := getattr(type(self), name, None)) is not None and found.fset is not None:
            found.fset(self, value)
        else:
            self.__dict__[name] = value

    @property
    def value(self):
        return self.part.owner().part.value

    @value.setter
    def value(self, value):
        self.part.value = 2 * value


class CopiedStatically:
    def __init__(self, value):
        self.value = value

    @staticmethod
    def __copy__(original):
        return CopiedStatically(original.value + 100)


@pure(native=False)
def a_static_copy_method_is_given_the_object(x):
    return copy.copy(CopiedStatically(x)).value


@pure()
def an_object_with_weak_references_and_its_own_copy(x):
    first = Store(x)
    second = copy.copy(first)
    if x % 2:
        second.value = x
    return first.value, second.value


@pure(native=False)
def a_weak_reference_outlives_its_object(x):
    store = Store(x)
    part = store.part
    if x % 2:
        del store
    return x + (part.owner() is None) + (Store(x).part.owner() is None)


@case(native=True)
def a_cached_function_of_the_data_is_stale(log):
    offset = [1]
    shifted = functools.cache(lambda n, name="": (n + offset[0], np.arange(n + len(name)), 2.5))
    shifted(3, "")
    offset[0] = 50
    return lambda x: (*shifted(int(x), ""), shifted(int(x) % 2, name=str(x))[1].sum())


@case()
def the_result_of_a_cached_function_of_the_data_is_written_to(log):
    counts = functools.cache(lambda n: np.zeros(2) + n)

    def function(x):
        own = counts(x % 2)
        own += 1
        return own.sum()

    return function


@case()
def a_cached_function_of_the_data_has_effects(log):
    noted = functools.cache(lambda n: log.append(n) or n)
    return lambda x: noted(int(x) % 3)


@pure()
def a_special_case_returns_a_constant_of_another_type(x):
    if x == 4:
        return 0
    return 1 / (x - 4)


@pure()
def writes_through_a_weak_reference_in_a_loop(x):
    def add(part):
        for _ in range(x):
            part.owner().part.value += 1

    store = Store(x * 0)
    add(SimpleNamespace(owner=store.part.owner))
    return store.value


@case()
def one_key_of_a_cached_function_has_two_types(log):
    product = functools.cache(lambda n, k: n * k)
    return lambda x: (product(int(x), 2), product(int(x) + 1, 2.0))


@case()
def a_cached_function_has_a_result_for_which_it_now_raises(log):
    least = [0]

    @functools.cache
    def checked(n):
        if n < least[0]:
            raise KeyError(n)
        return n

    checked(1)
    least[0] = 3

    def function(x):
        try:
            return checked(int(x))
        except KeyError:
            return -1

    return function


@case()
def a_seeded_generator_passes_through_a_cached_function(log):
    same = functools.cache(lambda thing: thing)
    return lambda x: same(np.random.default_rng(x)).random()


@case(native=True)
def the_id_of_a_captured_object(log):
    first, second = Store(1), Store(2)
    gains = {id(first): 3, id(second): 5}
    return lambda x: x * gains[id(first)] + gains[id(second)]


@pure(vectors=True)
def sets_of_integers_are_combined(x):
    first, second = set(x.astype(int) % 5), set(x.astype(int)[1:] // 3)
    return tuple(sum(sorted(s)) + len(s) for s in (first | second, first & second, first - second))


@pure(vectors=True, native=False)
def messages_are_collected_for_a_few_rows(x):
    problems = []
    for at in np.flatnonzero(x % 11 == 10):
        if at:
            problems.append(f"{x[:at]} comes before {x[at]}")
    return x + len(problems)


@pure()
def the_indices_of_a_slice(x):
    parts = slice(x - 3, 2 * x - 1), slice(None, -x), slice(int(x), None, 1)
    return tuple(bound for part in parts for bound in (*part.indices(4), *part.indices(x)))


@pure()
def a_handler_looks_into_the_message_of_an_error(x):
    try:
        if x == 3:
            raise ValueError(f"cannot use {Store}, or {[x]}")
        return x
    except ValueError as error:
        return x + 100 if "cannot" in str(error) else x - 100
