"""What packages do with Python's own library: containers' subclasses, copies, patterns. See
tricky.py."""

import bisect
import collections
import contextlib
import copy
import enum
import functools
import inspect
import itertools
import logging
import operator
import os
import re
import sys
import threading
import typing
import warnings
from types import BuiltinMethodType, MappingProxyType

import numpy as np
from numpy.typing import NDArray

from tests.tricky import case, expressions
from tests.tricky_control_flow import pure
from tests.tricky_objects import Box, Vector


class Config(dict):
    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name, value):
        super().__setitem__(name, value * 2)


class Doubling(dict):
    def __getitem__(self, key):
        return 2 * dict.__getitem__(self, key)


class Steps(list):
    def __call__(self, x):
        return functools.reduce(lambda value, step: step(value), self, x)


class Size(typing.NamedTuple):
    height: int
    width: int = 3

    @property
    def area(self):
        return self.height * self.width


class Row(typing.TypedDict):
    x: int


class Scaled:
    def __new__(cls, factor):
        made = super().__new__(cls)
        made.offset = factor + 1
        return made

    def __init__(self, factor, *more, name=None):
        super().__init__()
        self.given = locals()

    @functools.cached_property
    def history(self):
        return [self.offset]


class Forwarding:
    step = 4

    def __getattribute__(self, name):
        if name.startswith("add_"):
            return lambda x: x + len(name) * self.step
        return super().__getattribute__(name)


class Padding(str, enum.Enum):  # noqa: UP042
    EDGE = "edge"
    WRAP = "wrap"

    def __str__(self):
        return self.value


def checked(function):
    def wrapper(*args, **kwargs):
        given = inspect.signature(function).bind(*args, **kwargs)
        given.apply_defaults()
        return function(**given.arguments) + len(given.arguments)

    return wrapper


@checked
def shifted(x, by=2, *, twice=False):
    return x + by * (1 + twice)


CONFIG, DOUBLING, SIZE = Config(gain=3, inner=Config(bias=1)), Doubling(a=1), Size(2)
STEPS, COUNTS = Steps([np.negative, lambda x: x + 2]), collections.Counter([1, 1, 4])
FROZEN, FORWARDING = MappingProxyType({0: 5, 1: 6}), Forwarding()
VERSION, LOCAL = re.compile(r"(?P<major>\d+)\.(\d+)"), threading.local()
LOCAL.scale = 3


@contextlib.contextmanager
def pushed(stack, item):
    stack.append(item)
    try:
        yield len(stack)
    finally:
        stack.pop()


@pure()
def changes_its_own_dict_subclass(x):
    config = Config(total=x)
    for k in range(9):
        if (x + k) % 3:
            config.total = config.total - k
    config.update(CONFIG)
    return config["total"], config.gain, len(config), dict.get(config, "none", 7)


@pure()
def makes_an_object_by_its_own_new(x):
    scaled = Scaled(x)
    scaled.history.append(5)
    return sum(scaled.history), scaled.given["factor"], ",".join(scaled.given)


@pure()
def copies_objects(x):
    box = Box(x, tags=[1])
    shallow, deep = copy.copy(box), copy.deepcopy(box)
    shallow.tags.append(2)
    deep.tags.extend([3, 4])
    vector = copy.copy(Vector(x, 1))
    vector.first = -9
    return len(box.tags), len(deep.tags), deep.size, vector.first, len(vars(vector))


@pure()
def slides_a_deque(x):
    window = collections.deque([x, 1], maxlen=3)
    for k in range(3):
        if x > k:
            window.append(x * k)
    return sum(window), len(window)


@pure()
def enters_a_generator(x):
    stack = []
    with pushed(stack, x) as depth, warnings.catch_warnings(record=False):
        result = stack[0] * 2 + depth
    return result, len(stack)


@pure(vectors=True)
def converts_as_array_libraries_do(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        same = np.array(x := x + 1, copy=np._CopyMode.IF_NEEDED)
    same[0] = inspect.getattr_static(x, "columns", 7)
    np.array(x, copy=np._CopyMode.ALWAYS)[1] = 0
    return x


@pure(native=False)
def raises_for_a_lost_imaginary_part(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        return x + np.float32(np.complex64(1j))


@pure()
@np.errstate(divide="ignore")
def decorated_by_an_error_state(x):
    return 1 / x


@pure(native=False)
@np.errstate(divide="raise")
def decorated_to_raise(x):
    return 1 / x


@pure()
def tries_a_package_that_is_not_installed(x):
    try:
        from no_such_package.fast import double
    except ImportError:
        return x + x
    return double(x)


@pure(native=False)
def tries_a_name_that_numpy_lacks(x):
    try:
        from numpy import no_such_name  # noqa: F401
    except ImportError:
        return x
    return -x


@case()
def a_new_object_reports_its_class(log):
    class Spy:
        def __getattribute__(self, name):
            log.append(name)

    return lambda x: Spy() and x


@pure()
def fails_inside_a_context(x):
    with pushed([], x) as depth:
        return np.arange(4)[x] + depth


@pure(vectors=True)
def keeps_the_flags_over_a_branch(x):
    flags = (x := x.copy()).flags
    if x[1] > 2:
        x = x + flags.writeable
    for k in range(9):
        if x[0] > k:
            x = x + k
    return x


@case()
def changes_a_captured_dict_subclass(log):
    log.append(config := Config(count=1))

    def function(x):
        config.count = config.count
        return x + config.count

    return function


@case()
def initializes_a_captured_list_subclass(log):
    log.append(steps := Steps())
    return lambda x: steps.__init__([1]) or x


@case()
def a_missing_key_is_added(log):
    class Growing(dict):
        def __missing__(self, key):
            return self.setdefault(key, len(self))

    log.append(ids := Growing())
    return lambda x: ids["a"] + x


@case()
def a_copy_has_an_effect(log):
    class Noisy:
        def __getstate__(self):
            log.append("copied")

    noisy = Noisy()
    return lambda x: copy.copy(noisy) and x


@case()
def only_some_attributes_have_an_effect(log):
    class Spy:
        step = 1

        def __getattribute__(self, name):
            if name == "step":
                log.append(name)
            return super().__getattribute__(name)

    spy = Spy()
    return lambda x: x + spy.step


@case()
def counts_in_a_thread_local(log):
    local = threading.local()

    def function(x):
        local.count = getattr(local, "count", 0) + 1
        return x + local.count

    return function


@case()
def a_substitution_has_an_effect(log):
    return lambda x: x + len(re.sub("a", lambda match: log.append(1) or "bb", "aa"))


expressions(
    native=True,
    captured_subclasses=lambda x: (
        x * CONFIG.gain + CONFIG.inner.bias + getattr(CONFIG, "absent", 2),
        len({**CONFIG}),
        isinstance(CONFIG, dict),
        STEPS(x),
        COUNTS[x],
        SIZE.area + SIZE[0],
    ),
    made_subclasses=lambda x: (
        Size(x).area,
        *Size(1, x)._replace(height=4),
        Row(x=x)["x"],
        collections.Counter("abca")["a"],
    ),
    an_enum_of_strings=lambda x: (
        x + len(Padding.EDGE.upper()),
        Padding.EDGE == "edge",
        "edge" != Padding.WRAP,  # noqa: SIM300
        Padding("wrap") in {"wrap", None},
        Padding.WRAP in Padding,
    ),
    loaded_modules=lambda x: (
        sys.modules["numpy"].negative(x),
        "absent" in sys.modules,
        sys.modules.get("absent") is None,
    ),
    shared_memory=lambda x: (
        np.may_share_memory(y := np.arange(x), y),
        np.shares_memory(y, y.copy()),
    ),
    names_that_numpy_lacks=lambda x: (
        hasattr(np, "no_such_name"),
        hasattr(np.linalg, "no_such_name"),
        getattr(np, "sometrue", np.any)(x),
    ),
    names_of_the_class_alone=lambda x: tuple(
        hasattr(value, name)
        for value in (x, x[None], int(x), FROZEN)
        for name in ("__call__", "__dict__", "__len__", "__name__", "mro")
    ),
    a_chain_of_identities=lambda x, low=None, high=None: (low is high is None, 1 < x in (2, 4)),
    parts_of_methods_and_classes=lambda x: (
        Vector(x, 1).twice.__func__(Vector, x).second,
        Steps.__mro__[1] is list,
    ),
    a_signature=lambda x: shifted(x, twice=True),
    compares_subclasses=lambda x: (Size(x) == SIZE, SIZE == (2, 3), Config(a=1) != Config(a=1)),
    a_read_only_mapping=lambda x: (FROZEN.get(x, -1), isinstance(FROZEN, dict)),
    an_attribute_hook=lambda x: (
        FORWARDING.add_one(x),
        Forwarding().add_four(x),
        isinstance(FORWARDING, Forwarding),
    ),
    a_thread_local=lambda x: x * LOCAL.scale + hasattr(LOCAL, "offset"),
    patterns_of_constants=lambda x: (
        x + int(VERSION.search("v12.5")["major"]),
        re.search("[SU]", x.dtype.str) is None,
        re.sub(r"(A)", r"\1\1", "cat", flags=re.I | re.M),
        sum(match.end(2) for match in VERSION.finditer("1.2 3.4")),
    ),
    getters_and_callers=lambda x: (
        operator.attrgetter("inner.bias", "gain")(CONFIG),
        operator.methodcaller("clip", 1, max=3)(x),
        np.ndarray.sum(x[None]),
    ),
    searches_and_groups=lambda x: (
        bisect.bisect([1, 3], x),
        sum(key for key, _ in itertools.groupby([x > 1, x > 3])),
        sum(itertools.tee([x, 2])[1]),
    ),
    answers_that_are_constant=lambda x: (
        typing.cast(NDArray[np.int64], x[None].__array_namespace__().abs(x)),
        os.path.splitext("a/b.png")[1],
        np.lib.array_utils.normalize_axis_index(-1, 3),
        logging.getLogger.__module__,
        logging.root.isEnabledFor(logging.DEBUG),
    ),
)
expressions(
    types_of_methods=lambda x: (
        isinstance(x.sum, BuiltinMethodType),
        isinstance(DOUBLING.get, BuiltinMethodType),
    ),
    unpacks_past_getitem=lambda x: x + {**DOUBLING}["a"] + DOUBLING["a"],
    an_enum_beside_text=lambda x: ["edge", "wrap"][x % 2] + "" * x == Padding.EDGE,
    views_that_may_overlap=lambda x: np.may_share_memory((y := np.arange(4))[:x], y[2:]),
    a_list_beside_a_subclass=lambda x: list(range(x)) == Steps([0, 1]),
    an_array_beside_a_subclass=lambda x: (np.stack([x, x + 1]) == SIZE, SIZE == x + np.arange(2)),  # noqa: SIM300
    a_tuple_beside_a_list=lambda x: (SIZE == [x, 3], SIZE != None),  # noqa: E711, SIM300
    a_pattern_of_the_data=lambda x: len(re.findall("1", str(x))),
)
