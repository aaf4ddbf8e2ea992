"""A row that falls back runs ordinary Python, with the draws that native code made."""

import abc
import collections
import dataclasses
import enum
import functools
import gc
import random
import types
import warnings

import numpy as np
import pytest

from pipeline import Dataset, Options

GENERATOR = np.random.default_rng(0)
REGISTERED = []


def test_a_row_that_warns_keeps_the_draw_that_led_there():
    def check(x):
        if (drawn := random.random()) < 0.5:
            warnings.warn("unlucky", stacklevel=1)
        return drawn

    random.seed(0)
    rows = Dataset.range(400).map(check).with_options(Options(threads=1))
    with pytest.warns(UserWarning, match="unlucky") as caught:
        unlucky = sum(drawn < 0.5 for drawn in rows)
    assert 160 < unlucky == len(caught) < 240 and f"Python did {unlucky} of" in rows.explain()
    assert {each.filename for each in caught} == {__file__}


def natively_and_in_python(function):
    """The same rows, twice. A Python int that is too large makes them all fall back."""
    results = []
    for factor in 1, 2**20:
        np.random.seed(0), random.seed(0), LEGACY.seed(0)
        GENERATOR.bit_generator.state = np.random.PCG64(0).state
        rows = Dataset.from_tensor_slices(np.full(3, factor))
        rows = rows.map(lambda k: (function(), int(k) * 2**40 % 7))
        results.append([drawn for drawn, _ in rows])
        plan = rows.explain()
        assert "Python did 3 of 3" in plan if factor > 1 else "Python" not in plan, plan
    return results


class Base(abc.ABC):
    def __init_subclass__(cls):
        REGISTERED.append(cls)

    def __call__(self):
        return random.random()

    @abc.abstractmethod
    def name(self): ...

    @staticmethod
    def parameters():
        return np.random.rand()

    @classmethod
    def made(cls):
        return cls()

    @property
    def generator(self):
        return GENERATOR


class Left(Base):
    def __call__(self):
        is_itself = isinstance(self, Base) and type(self).__name__ == self.name()
        return super().__call__() + is_itself

    def name(self):
        return "Left"


class Right(Base):
    def __call__(self):
        return super(Right, self).__call__()  # noqa: UP008

    def __getitem__(self, index):
        return Right.parameters()


class Both(Left, Right):
    def name(self):
        return "Both"


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    generator: object


@dataclasses.dataclass
class Drawn:
    value: float = dataclasses.field(default_factory=lambda: random.random())

    def __post_init__(self):
        self.later = random.random()


class Mode(enum.Enum):
    RANDOM = 1

    def draw(self):
        return random.random() if self is Mode.RANDOM else 0.0


def decorated(function):
    @functools.wraps(function)
    def wrapper():
        return function()

    return wrapper


def imports():
    from numpy.random import rand

    return rand()


def as_generator(seed):
    if seed is None or seed is np.random:
        return np.random.mtrand._rand
    is_legacy = isinstance(seed, np.random.RandomState) and not isinstance(seed, random.Random)
    return seed if is_legacy else None


@functools.cache
def shared_generator():
    return GENERATOR


@functools.singledispatch
def noise_like(value):
    raise NotImplementedError


@noise_like.register
def _(value: int):
    return random.random()


def handles():
    try:
        return HELD.absent
    except AttributeError:
        return random.random()


Pair = collections.namedtuple("Pair", "first second")
BOTH, LEGACY = Both(), np.random.RandomState(0)
HELD = types.SimpleNamespace(
    module=np,
    steps=collections.OrderedDict(only=Left()),
    nested={"a": [Pair(1, Slotted(GENERATOR))]},
    partial=functools.partial(random.uniform, 0, b=1),
    method=BOTH.__call__,
    wrapped=decorated(lambda: np.random.random()),
    name="random",
)
SPELLINGS = [
    BOTH,
    imports,
    handles,
    HELD.partial,
    HELD.wrapped,
    lambda generator=GENERATOR: generator.random(),
    lambda: BOTH[0],
    lambda: BOTH.generator.random(),
    lambda: Left.made()(),
    lambda: Mode.RANDOM.draw(),
    lambda: HELD.module.random.rand(),
    lambda: HELD.steps["only"](),
    lambda: HELD.nested["a"][0].second.generator.random(),
    lambda: HELD.method(),
    lambda: getattr(np, HELD.name).rand(),
    lambda: as_generator(np.random).rand(),
    lambda: as_generator(LEGACY).rand(),
    lambda: np.random.default_rng(GENERATOR).random(),
    lambda: Drawn().value + Drawn(1.0).later,
    lambda: shared_generator().random(),
    lambda: noise_like(1),
    lambda: functools.reduce(lambda *_: random.random(), [0, 1]),
]


@pytest.mark.parametrize("function", SPELLINGS)
def test_every_way_to_a_generator_leads_to_the_rows_stream(function):
    natively, in_python = natively_and_in_python(function)
    assert natively == in_python and len(set(natively)) == 3
    assert len(REGISTERED) == 3


def test_effects_reach_the_real_objects_once():
    class Counter:
        total = 0

        def __init__(self):
            self.calls, self.state, self.steps = 0, {"generator": GENERATOR}, [random.random]

        def __del__(self):
            log.append("deleted")

        def __call__(self, x):
            if random.random() < 0.5:
                raise ValueError(self.note(x))  # a trace leaves the message to Python
            return x

        def note(self, x):
            self.calls += 1
            type(self).total += 1
            self.state[self.calls] = self.state["generator"]
            self.steps.append(self.steps[0])
            log.append(x)

    log, counter = [], Counter()
    rows = Dataset.range(200).map(counter).ignore_errors().with_options(Options(threads=1))
    random.seed(0)
    with pytest.warns(UserWarning, match="skipped"):
        missed = 200 - len(list(rows))
    gc.collect()
    assert 75 < missed < 125 and f"Python did {missed} of 200" in rows.explain()
    assert counter.calls == Counter.total == len(log) == missed
    assert counter.state[2] is GENERATOR and counter.steps == [random.random] * (missed + 1)


def test_a_generator_that_the_function_makes_has_the_saved_draws_in_python():
    def rows(factor):
        factors = Dataset.from_tensor_slices(np.int64([0, 1, 2]))
        return iter(factors.map(lambda k: (random.Random().random(), int(k) * factor % 7)))

    saving, resumed = rows(1), rows(2**52 + 1)
    next(saving)
    resumed.load_state_dict(saving.state_dict())
    assert [drawn for drawn, _ in resumed] == [drawn for drawn, _ in saving]
