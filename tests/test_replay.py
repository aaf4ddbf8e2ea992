"""A row that falls back runs ordinary Python, with the draws that native code made."""

import abc
import collections
import dataclasses
import enum
import functools
import gc
import random
import sys
import types
import warnings

import numpy as np
import pytest

from pipeline import Dataset
from pipeline._compiler.frontend.guards import Guard
from pipeline._interop.generators.replay import Replay
from pipeline._runtime.core import draws

GENERATOR = np.random.default_rng(0)
REGISTERED, COUNT = [], 0


def test_untraced_code_after_a_draw_keeps_the_draw_and_has_its_effects_once():
    class Unlucky(Exception):
        def __init__(self, drawn):
            raised.append(drawn)

    def check(x):
        if (drawn := random.random()) < 0.5:
            raise error(drawn)
        return drawn

    def run():
        random.seed(0)
        rows = Dataset.range(400).map(check)
        with pytest.warns(UserWarning, match="skipped"):
            return list(rows.ignore_errors())

    raised, error = [], ValueError
    passed, error = run(), Unlucky
    assert 160 < len(run()) == 400 - len(raised) < 240 and 160 < len(passed) < 240


def run_as_traced(function):
    """Replays it as if a trace had run all the code that it runs."""
    codes = set()
    sys.setprofile(lambda frame, event, _: codes.add(frame.f_code))
    try:
        function()
    finally:
        sys.setprofile(None)
    own = (code for code in codes if code.co_filename in (__file__, "<string>"))
    guard = Guard(assumptions=[(list, code) for code in own])
    return lambda: draws.call_for_row((1, 2, 3), Replay(function, guard), (7,))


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
        assert isinstance(self, Base) and type(self).__name__ == self.name()
        return super().__call__()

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


class Steps(collections.OrderedDict):
    def __call__(self):
        return next(iter(self.values()))()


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
    assert isinstance(seed, np.random.RandomState) and not isinstance(seed, random.Random)
    return seed


def handles():
    try:
        raise KeyError
    except KeyError:
        return random.random()


Pair = collections.namedtuple("Pair", "first second")
BOTH, LEGACY = Both(), np.random.RandomState(0)
HELD = types.SimpleNamespace(
    module=np,
    steps=Steps(only=Left()),
    nested={"a": [Pair(1, Slotted(GENERATOR))]},
    partial=functools.partial(random.uniform, 0, b=1),
    method=BOTH.__call__,
    wrapped=decorated(lambda: np.random.random()),
    name="random",
)
#: The result of each is its first draw.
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
    lambda: HELD.steps(),
    lambda: HELD.nested["a"][0].second.generator.random(),
    lambda: HELD.method(),
    lambda: getattr(np, HELD.name).rand(),
    lambda: as_generator(np.random).rand(),
    lambda: as_generator(LEGACY).rand(),
    lambda: np.random.default_rng(GENERATOR).random(),
    lambda: random.Random().random(),
    lambda: functools.reduce(lambda *_: random.random(), [0, 1]),
]


@pytest.mark.parametrize("function", SPELLINGS)
def test_every_way_to_a_generator_leads_to_the_rows_stream(function):
    wanted = run_as_traced(lambda: random.random())()
    assert run_as_traced(function)() == wanted
    assert len(REGISTERED) == 3


def test_an_object_that_is_made_in_the_call_draws_from_the_rows_stream():
    replay = run_as_traced(lambda: tuple(vars(Drawn()).values()))
    assert replay() == run_as_traced(lambda: (random.random(), random.random()))()


def test_effects_reach_the_real_objects_once():
    class Counter:
        total = 0

        def __init__(self):
            self.calls, self.state, self.steps = 0, {"generator": GENERATOR}, [random.random]

        def __del__(self):
            log.append("deleted")

        def __call__(self):
            global COUNT
            nonlocal calls
            COUNT, calls, self.calls = COUNT + 1, calls + 1, self.calls + 1
            Counter.total += 1
            self.state[self.calls] = self.state["generator"]
            self.steps.append(self.steps[0])
            log.append(random.random())
            warnings.warn("called", stacklevel=1)

    log, calls, counter, before = [], 0, Counter(), COUNT
    with pytest.warns(UserWarning, match="called") as caught:
        run_as_traced(counter)()
    gc.collect()
    counts = COUNT - before, calls, counter.calls, Counter.total, len(log), len(caught)
    assert counts == (2,) * 6
    assert counter.state[2] is GENERATOR and counter.steps == [random.random] * 3
