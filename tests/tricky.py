"""Functions that a careless tracer would get wrong.

Each factory takes `log`, a fresh list for side effects, and returns a function of one element.
"""

import functools
import itertools
import logging
import math
import operator
import random
import threading
import time
from collections import Counter, OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

import pipeline

#: name -> (factory, whether it is given vectors rather than scalars, whether it must trace)
TRICKY = {}
Pair = namedtuple("Pair", "a b")
calls = 0


def case(*, vectors=False, native=False):
    def register(factory):
        TRICKY[factory.__name__] = (factory, vectors, native)
        return factory

    return register


def expressions(*, vectors=False, native=False, **functions):
    TRICKY.update({name: (lambda log, f=f: f, vectors, native) for name, f in functions.items()})


@case()
def appends_to_a_list(log):
    return lambda x: log.append(int(x)) or x


@case()
def appends_and_takes_back(log):
    def function(x):
        log.append(1)
        return x + len(log) + log.pop()

    return function


@case()
def extends_with_plus(log):
    def function(x, log=log):
        log += [1]
        return x

    return function


@case()
def counts_in_a_closure(log):
    count = 0

    def function(x):
        nonlocal count
        count += 1
        return x + count

    return function


@case()
def counts_in_a_global(log):
    def function(x):
        global calls
        calls += 1
        return x * calls

    globals()["calls"] = 0
    return function


@case()
def counts_in_a_default(log):
    def function(x, seen=[]):  # noqa: B006
        seen.append(0)
        return x + len(seen)

    return function


@case()
def counts_in_a_dict(log):
    state = {"n": 0}
    log.append(state)

    def function(x):
        state["n"] += 1
        return x + state["n"]

    return function


@case()
def counts_in_a_function_attribute(log):
    def function(x):
        function.n += 1
        return x + function.n

    function.n = 0
    return function


@case()
def counts_in_a_helper_on_one_branch(log):
    def note(x):
        log.append("odd")
        return x

    return lambda x: note(x) if x % 2 else x


@case()
def counts_inside_a_comprehension(log):
    return lambda x: sum([x + (log.append(i) or i) for i in range(2)])


@case()
def counts_through_map(log):
    return lambda x: x + len(list(map(log.append, [1, 2])))


@case()
def counts_through_a_sort_key(log):
    return lambda x: x + sorted([1], key=log.append)[0]


@case()
def counts_through_a_partial(log):
    return functools.partial(lambda sink, x: sink(1) or x, log.append)


@case()
def counts_through_an_unbound_method(log):
    return lambda x: list.append(log, 1) or x


@case()
def counts_through_a_python_ufunc(log):
    spy = np.frompyfunc(lambda x: log.append(1) or x, 1, 1)
    return lambda x: x + spy(1)


@case()
def counts_through_a_cache(log):
    @functools.cache
    def once(n):
        log.append(n)
        return n

    return lambda x: x + once(3)


@case()
def fills_a_defaultdict(log):
    seen = defaultdict(int)
    log.append(seen)
    return lambda x: x + seen[len(seen)]


@case()
def updates_a_counter(log):
    log.append(seen := Counter())
    return lambda x: seen.update("a") or x


@case()
def reorders_an_ordered_dict(log):
    queue = OrderedDict(a=1, b=2)
    return lambda x: queue.move_to_end(next(iter(queue))) or x + next(iter(queue.values()))


@case()
def adds_to_a_set(log):
    log.append(seen := set())
    return lambda x: seen.add(len(seen)) or x


@case()
def reads_the_state_of_random(log):
    random.seed(0)
    return lambda x: x + random.random() * len(random.getstate())


@case()
def reads_the_state_of_numpys_generator(log):
    np.random.seed(0)
    return lambda x: x + np.random.rand() + np.random.get_state()[2]


@case()
def advances_a_generator_object(log):
    generator = np.random.default_rng(0)
    return lambda x: (x + generator.integers(100), generator.bit_generator.advance(1))[0]


@case()
def reads_the_clock(log):
    start = time.perf_counter_ns()
    return lambda x: log.append(time.perf_counter_ns() > start) or x


@case()
def advances_an_iterator(log):
    numbers = itertools.count()
    return lambda x: x + next(numbers)


@case()
def loops_over_a_generator(log):
    numbers = (i for i in range(100))

    def function(x):
        for number in numbers:
            return x + number

    return function


@case()
def unpacks_an_iterator(log):
    numbers = iter(range(100))
    return lambda x: x + sum(a for a, _ in zip(numbers, range(2)))


@case()
def reads_a_counting_property(log):
    class Source:
        @property
        def value(self):
            log.append("read")
            return len(log)

    source = Source()
    return lambda x: x + source.value


@case()
def reads_a_cached_property(log):
    class Source:
        @functools.cached_property
        def value(self):
            log.append("read")
            return 5

    source = Source()
    return lambda x: x + source.value


@case()
def reads_through_getattribute(log):
    class Spy:
        def __getattribute__(self, name):
            log.append(name)
            return 1

    spy = Spy()
    return lambda x: x + spy.anything


@case()
def reads_a_thread_local(log):
    local = threading.local()
    local.value = 3
    return lambda x: x + local.value


@case()
def converts_an_object_with_effects(log):
    class Number:
        def __float__(self):
            log.append("float")
            return 2.0

        def __bool__(self):
            log.append("bool")
            return True

        def __array__(self, dtype=None, copy=None):
            log.append("array")
            return np.array(1.0)

    number = Number()
    return lambda x: (x + np.asarray(number), x * float(number), x if number else -x)


@case()
def changes_its_own_object(log):
    class Stateful:
        total = 0

        def __call__(self, x):
            self.total += x
            return self.total

    return Stateful()


@case()
def logs(log):
    logger = logging.Logger("tricky")
    logger.addHandler(handler := logging.Handler())
    handler.emit = lambda record: log.append(record.getMessage())
    return lambda x: logger.warning("saw %d", x) or x


@case()
def prints(log):
    sink = SimpleNamespace(write=log.append)
    return lambda x: print(x, file=sink) or x


@case()
def catches_an_error(log):
    def function(x):
        try:
            return 12 // int(x)
        except ZeroDivisionError:
            return -1

    return function


@case()
def imports(log):
    def function(x):
        import math

        return x + math.pi

    return function


@case()
def matches(log):
    def function(x):
        match x:
            case np.int64():
                return 1
        return 0

    return function


@case(native=True)
def raises_on_one_branch(log):
    def function(x):
        if x == 3:
            raise KeyError("three")
        assert x != 1
        return x

    return function


@case()
def loops_on_data(log):
    def function(x):
        steps = 0
        while x > 0:
            x, steps = x - 2, steps + 1
        return steps

    return function


@case(vectors=True)
def writes_to_a_captured_array(log):
    log.append(total := np.zeros(4, np.float32))

    def function(x):
        total[:] += x
        return total

    return function


@case(vectors=True)
def adds_to_a_captured_array_in_place(log):
    log.append(total := np.zeros(4, np.float32))

    def function(x, total=total):
        total += 1
        return x + total

    return function


@case(vectors=True)
def writes_through_a_view_of_a_captured_array(log):
    log.append(total := np.zeros(4, np.float32))

    def function(x):
        view = total[::-1].T
        view += x
        return total * 1

    return function


@case(vectors=True)
def writes_through_base(log):
    log.append(total := np.zeros(4))
    view = total[:2]
    return lambda x: view.base.fill(total[0] + 1) or x


@case(vectors=True)
def writes_with_out(log):
    log.append(total := np.zeros(4, np.float32))
    return lambda x: np.add(total, 1, out=total) + x


@case(vectors=True)
def writes_with_positional_out(log):
    log.append(total := np.zeros(4, np.float32))
    return lambda x: np.cumsum(total + 1, 0, None, total) + x


@case(vectors=True)
def writes_with_add_at(log):
    log.append(total := np.zeros(4))
    return lambda x: np.add.at(total, [0], 1) or x


@case(vectors=True, native=True)
def a_view_sees_a_later_write(log):
    def function(x):
        view, copy = x[::-1], x.copy()
        x *= 2
        return view, copy, x

    return function


@case(vectors=True, native=True)
def writes_through_a_view_of_its_argument(log):
    def function(x):
        half = x[:2]
        half += 100
        return x

    return function


@case(vectors=True, native=True)
def writes_through_a_reshape(log):
    def function(x):
        square = x.reshape(2, 2)
        square += 1
        return x

    return function


@case(vectors=True, native=True)
def an_alias_sees_a_write_and_a_scalar_does_not(log):
    def function(x):
        alias, first = np.asarray(x), x[0]
        x -= 1
        return alias, first

    return function


@case(native=True)
def reads_fields_and_pure_properties(log):
    @dataclass
    class Settings:
        scale: float

        @property
        def twice(self):
            return self.scale * 2

        def apply(self, x):
            return x * self.twice + extra.shift

    extra = SimpleNamespace(shift=1)
    return Settings(0.5).apply


@case(native=True)
def uses_partials_and_helpers(log):
    def affine(x, scale, *, shift=2):
        return x * scale + shift

    steps = [functools.partial(affine, scale=3), lambda x: operator.neg(x)]

    def function(x):
        for step in steps:
            x = step(x)
        return x

    return function


@case(native=True)
def changes_its_own_dict(log):
    def function(x):
        row = {"x": x, "drop": 1}
        row["y"] = row.pop("drop") + x
        return row

    return function


@case(vectors=True, native=True)
def a_view_of_a_view_writes_to_its_base(log):
    def function(x):
        corner, before = x.reshape(2, 2).T[::-1, 1:], x[2]
        corner[0] = -1
        corner *= 3
        return x, corner, before

    return function


@case(vectors=True)
def a_reshape_that_copies_does_not_write_back(log):
    def function(x):
        flat = (x.reshape(2, 2).T + 1).reshape(-1)
        copy = x.reshape(2, 2).T.reshape(-1)
        flat[1] = copy[0] = 50
        return x, flat, copy

    return function


@case(vectors=True, native=True)
def writes_to_what_may_be_a_view_and_never_reads_the_other(log):
    def function(x):
        flipped = np.ascontiguousarray(x.reshape(2, 2)[:, ::-1])
        flipped[0] = 0
        flat = flipped.T.astype(np.float64).reshape(-1)
        flat /= 3
        return flipped, flat

    return function


@case(vectors=True)
def ravel_copies_a_result_of_nonzero(log):
    def function(x):
        rows = np.nonzero(x.reshape(2, 2))[0]
        rows.ravel()[:] = 9
        return rows

    return function


@case(vectors=True, native=True)
def fancy_indexing_copies_and_a_split_does_not(log):
    def function(x):
        chosen, (left, right) = x[[0, 1]], np.split(x, 2)
        chosen += 100
        left[:] = right
        right -= 1
        return x, chosen

    return function


@case(vectors=True, native=True)
def a_repeated_index_adds_once(log):
    def function(x):
        x[[0, 0, 2]] += 1
        x[[1, 1]] = [7, 8]
        x[x > 10] = 0
        return x

    return function


@case(vectors=True, native=True)
def assigns_over_itself(log):
    def function(x):
        x[1:] = x[:-1]
        x[::-1] += x
        x[0], x[1] = x[1], x[0]
        return x

    return function


@case(vectors=True, native=True)
def assigns_a_row_that_is_missing_to_itself(log):
    def function(x):
        rows, at = x.reshape(2, 2), int(x[0]) // 8
        rows[at] = rows[at]
        return x

    return function


@case(vectors=True, native=True)
def swapping_views_loses_one(log):
    def function(x):
        rows = x.reshape(2, 2)
        rows[0], rows[1] = rows[1], rows[0]
        return x

    return function


@case(vectors=True)
def assigns_over_itself_with_another_stride(log):
    def function(x):
        y = np.tile(x, 3)
        y[2::2] = y[3:8]
        return y

    return function


@case(vectors=True, native=True)
def an_index_array_is_read_when_it_is_used(log):
    def function(x):
        start = np.array(1)
        view = x[start:]
        start += 2
        return view, x[start]

    return function


@case(vectors=True, native=True)
def a_new_array_is_new_for_each_element(log):
    def function(x):
        total = np.zeros(4, np.float32)
        total[int(x[0]) % 4] += 1
        np.add(total, x, out=total)
        return total

    return function


@case(vectors=True, native=True)
def a_broadcast_sees_a_later_write(log):
    def function(x):
        rows, tiles = np.broadcast_to(x, (2, 4)), np.tile(x, (2, 1))
        x[0] = -1
        return rows, tiles

    return function


@case(vectors=True)
def writes_to_a_broadcast(log):
    def function(x):
        np.broadcast_to(x, (2, 4))[0, 0] = 1
        return x

    return function


@case()
def writes_to_frombuffer(log):
    def function(x):
        data = np.frombuffer(b"abcdefgh", np.uint8)
        data[x] = 0
        return data

    return function


@case(vectors=True)
def fills_a_captured_array(log):
    log.append(total := np.zeros(4))
    return lambda x: np.asarray(total)[1:].fill(x[0]) or np.sort(total)


@case(vectors=True)
def sorts_a_captured_array(log):
    log.append(order := np.array([3, 1, 2]))
    return lambda x: order.sort() or x[order]


@case(vectors=True)
def clips_into_a_captured_array(log):
    log.append(total := np.zeros(4, np.float32))
    return lambda x: np.clip(x, 1, 9, total) + total.max(out=None)


@case(native=True)
def cond_runs_one_side(log):
    table = np.arange(3)
    return lambda x: pipeline.cond(x < 3, lambda: table[x], lambda: x * 100)


@case()
def cond_has_an_effect_on_one_side(log):
    return lambda x: pipeline.cond(x % 2, lambda: log.append(x) or x, lambda: -x)


@case(vectors=True, native=True)
def cond_writes_on_one_side(log):
    def function(x):
        def clear():
            x[0] = 0
            return x[1]

        return pipeline.cond(x[0] > 8, clear, lambda: x[2]), x

    return function


@case(native=True)
def cond_changes_a_list_on_one_side(log):
    def function(x):
        seen = [x]
        pipeline.cond(x > 2, lambda: seen.append(x) or x, lambda: x)
        return len(seen)

    return function


@case(native=True)
def cond_uses_up_an_iterator_on_one_side(log):
    def function(x):
        numbers = (x + i for i in range(3))
        return pipeline.cond(x > 2, lambda: sum(numbers), lambda: x), sum(numbers, x)

    return function


@case(vectors=True, native=True)
def cond_passes_on_an_array_that_is_then_written(log):
    def function(x):
        y = pipeline.cond(x[0] > 8, lambda: x, lambda: x * 2)
        y += 1
        return x, y

    return function


@case(native=True)
def cond_passes_on_a_dict_that_is_then_changed(log):
    def function(x):
        row = {"x": x}
        chosen = pipeline.cond(x > 2, lambda: row, lambda: {"x": -x})
        chosen["x"] += 10
        return row, chosen

    return function


@case(native=True)
def cond_raises_on_one_side(log):
    def refuse():
        raise KeyError("too large")

    return lambda x: pipeline.cond(x > 3, refuse, lambda: 7)


@case(native=True)
def many_conds_do_not_multiply_paths(log):
    def function(x):
        for bit in range(12):
            x = pipeline.cond((x >> bit % 3) & 1, lambda x=x: x * 3 + 1, lambda x=x: x // 2)
        return x

    return function


@case(native=True)
def switches_between_functions_that_branch(log):
    class Shift:
        def __call__(self, x):
            return x + 5 if x > 2 else x - 5

    steps = (Shift(), functools.partial(operator.mul, 3), np.negative, lambda x: x) * 3

    def function(x):
        for turn in range(4):
            x = steps[(x + turn) % 14 - 2](x)
        return x

    return function


@case()
def switches_to_a_function_with_an_effect(log):
    steps = [lambda x: x, lambda x: log.append(x) or -x]
    return lambda x: steps[x % 2](x)


@case(native=True)
def switches_to_functions_that_change_a_dict(log):
    def double(row):
        row["x"] *= 2

    steps = [double, lambda row: row.update(x=-row["x"])]

    def function(x):
        row = {"x": x}
        steps[x % 2](row)
        return row

    return function


@case(native=True)
def looks_up_captured_lists(log):
    sizes, pairs, one = [3, 1, 4], [(1, 0.5), (2, 0.25)], [np.float32(2)]
    return lambda x: (np.uint8(9) * sizes[x - 2], pairs[x % 2][1], one[x // 4])


@case(native=True)
def stores_in_its_own_list(log):
    def function(x):
        counts = [0, 0, 0]
        counts[x - 1] += 1
        return np.array(counts)

    return function


expressions(
    native=True,
    max_keeps_the_type_of_the_winner=lambda x: (
        isinstance(max(x, 2), int),
        isinstance(min(x / 2, 1.0) + 1, np.floating),
    ),
    max_of_a_python_int_adapts=lambda x: np.float32(1) / 3 * (max(x, 1) - 1),
    max_of_a_python_int_divides_by_zero=lambda x: 1 // min(x + 1, max(x - 3, 0)),
    many_extremes_do_not_multiply_paths=lambda x: sum(max(min(x, i), i - 2) for i in range(9)),
    extremes_with_nan=lambda x: (max(x / x, x / 2), max(x / 2, x / x), min([x, x - 1, 2 * x])),
    shifts=lambda x: (1 << int(x), -100 >> int(x), (3 << 20 * int(x)) % 7, 1 << int(x) - 1),
    math_errors=lambda x: (math.log(x), math.exp(200 * x), math.floor(x / 3), math.pow(x - 2, 0.5)),
    run_time_sizes=lambda x: (np.zeros((x, 2)).T, np.arange(x)[::-2], np.arange(x).sum()),
    negative_size=lambda x: np.ones(x - 2),
    extreme_of_nothing=lambda x: (np.arange(x).max(), np.arange(x).argmin()),
    mean_of_nothing=lambda x: np.arange(x).mean(),
    list_of_mixed_numbers=lambda x: np.array([x.astype(np.float32), 0.1, True]),
    list_that_does_not_fit=lambda x: np.array([int(x) * 100], np.uint8),
    finfo=lambda x: x / (np.finfo(np.float32).eps + np.iinfo(np.int8).max),
    inner_partial=lambda x: functools.partial(np.clip, a_min=1, a_max=3)(x),
    one_hot_out_of_range=lambda x: pipeline.one_hot(x - 1, 3),
    pads_past_the_end=lambda x: np.pad(np.arange(3), x, "reflect"),
)
expressions(
    vectors=True,
    native=True,
    sum_widens=lambda x: ((x * 9).astype(np.uint8).sum(), (x > 5).cumsum(), x.astype(int).mean()),
    mask_of_the_wrong_length=lambda x: x[x[: int(x[0]) % 8 + 4] > 2],
    shapes_that_do_not_join=lambda x: np.stack([x, x[: int(x[0]) % 8 + 3]]),
    shapes_that_do_not_multiply=lambda x: x @ x[: int(x[0]) % 8 + 3],
    integer_beside_an_empty_index=lambda x: x.reshape(2, 2)[int(x[0]), []],
    separated_indices=lambda x: np.tile(x, (2, 3, 1))[[0, 1], :, [1, 3]],
    unique_with_nan=lambda x: np.unique(np.log(x % 3 - 1) * 0 + x // 2, return_counts=True),
    unsorted_search=lambda x: np.searchsorted(x[::-1] % 5, [1, 3]),
    array_exponent=lambda x: (x + 0.1) ** x[::-1].copy(),
    two_results=lambda x: (*np.modf(x / 3), *np.frexp(x), *divmod(x, 3)),
    iterates_over_rows=lambda x: np.stack([row * i for i, row in enumerate(x.reshape(2, 2))]),
    as_a_list=lambda x: x.tolist()[2] * 2,
)
expressions(
    set_lookup=lambda x: x in {1, 3},
    dict_lookup=lambda x: {1: 10, 2: 20}.get(x, -1),
    dict_index=lambda x: {0: 5, 1: 6, 2: 7}[x],
    list_repeat=lambda x: len([0] * x),
    list_repeat_by_python_int=lambda x: len([0, 1] * int(x)),
    f_string=lambda x: f"n{x}",
    f_string_with_format=lambda x: f"{x:03d}",
    percent_format=lambda x: "%s" % x,  # noqa: UP031
    str_format=lambda x: "{.__class__.__name__}".format(x),  # noqa: UP032
    str_call=lambda x: str(x),
    repr_call=lambda x: repr(x),
    type_call=lambda x: type(x) is np.int64,
    class_attribute=lambda x: x.__class__.__name__,
    hasattr_call=lambda x: hasattr(x, "shape"),
    hash_call=lambda x: hash(x),
    identity=lambda x: (x > 2) is np.True_,
    callable_call=lambda x: callable(x),
    range_of_data=lambda x: sum(range(x)),
    branches_differ_in_dtype=lambda x: x if x > 2 else 0.5,
    branches_differ_in_structure=lambda x: (x, x) if x > 2 else x,
    sum_of_floats=lambda x: sum([0.1 * int(x), 1e16, -1e16]),
    returns_none=lambda x: None,
    big_python_int=lambda x: 2 ** (30 * int(x)) % 1000,
    out_of_range_constant=lambda x: x.astype(np.uint8) + 300,
    compares_with_none=lambda x: x == None,  # noqa: E711
    compares_with_string=lambda x: int(x) == "a",
)
expressions(
    native=True,
    isinstance_checks=lambda x: (
        isinstance(x, np.integer),
        isinstance(x, (int, np.ndarray)),
        isinstance(int(x), int),
        isinstance(x / 2, float),
        isinstance(x[None], np.ndarray),
    ),
    dtype_checks=lambda x: (x.dtype == np.int64, x.dtype == float, x.dtype.kind == "i"),
    tuple_membership=lambda x: x in (1, 3),
    is_none=lambda x, mask=None: x if mask is None else mask,
    and_or=lambda x: (x > 1 and x < 4) or x == 0,
    min_and_max=lambda x: max(min(x, x * x - 2), -x),
    python_division=lambda x: (7 // (int(x) - 2), -7 % (int(x) + 1), 1 / (int(x) - 4)),
    python_overflow=lambda x: (int(x) * 2**40) * 2**40 % 1000,
    python_complex=lambda x: (float(x) - 2) ** 0.5,
    python_bools=lambda x: (bool(x) + bool(x), -bool(x), bool(x) & True, not x),
    python_int_meets_uint8=lambda x: np.uint8(1) + int(x) * 100,
    python_float_meets_float32=lambda x: np.float32(3) * (float(x) / 7),
    rounds_to_even=lambda x: (round(x / 2), round(float(x) / 2)),
    scalar_power=lambda x: ((x / 3) ** 2, (x / 3).astype(np.float32) ** 0.5, 2.0**x, x**2),
    negative_integer_power=lambda x: 2 ** (x - 2),
    namedtuple_result=lambda x: Pair(x, b=[1, 2]),
    list_result=lambda x: [x, "text"],
    list_index=lambda x: [5, 6, 7][x],
    math_function=lambda x: math.sqrt(x - 1),
    compares_with_out_of_range_constant=lambda x: x.astype(np.uint8) < 300,
    index_out_of_range=lambda x: np.array([5, 6, 7])[x],
)
expressions(
    vectors=True,
    native=True,
    array_power=lambda x: (x**2, x**0.5, x**-1, x**3, x ** x[0]),
    unpacks_an_array=lambda x: (lambda a, b, c, d: a * b - c / d)(*x),
    shape_arithmetic=lambda x: x[: len(x) // 2 + x.shape[0] % 3],
    data_dependent_slice=lambda x: x[int(x[0]) % 3 :] + x[: 4 - int(x[1]) % 2],
    membership_in_an_array=lambda x: 2 in x,
    returns_one_array_twice=lambda x: (x, x, x + 0),
)
expressions(
    vectors=True,
    reversed_exponent=lambda x: (x + 0.1) ** x[::-1],
    logarithm_of_a_reversed_view=lambda x: np.log10((x / 7 + 0.1)[::-1]),
    sum_with_no_initial_value=lambda x: x[x > 6].sum(initial=None),
    truth_of_an_array=lambda x: 1 if x > 0 else 0,
    to_list=lambda x: sum(x.tolist()),
    bytes_of_an_array=lambda x: x.tobytes(),
    flags_of_an_array=lambda x: x[::2].flags.c_contiguous,
)
