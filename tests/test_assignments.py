"""Functions that assign to what they captured compile, and the assignments are still made."""

import contextlib
import copy
import random
import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import Failure, assert_same, configured, resumed, rows_of

ROWS = np.arange(40, dtype=np.float32).reshape(10, 4)
TABLE, SIZES = np.arange(3), [1, 2]


class Shift:
    """Keeps its parameters on itself, as the transforms of many packages do."""

    def __init__(self):
        self.parameters = {"applies": None, "gain": 2}

    def __call__(self, x):
        self.last = {}
        self.parameters["applies"] = bool(x[0] % 8)
        if self.parameters["applies"]:
            self.last = found = {"shape": x.shape, "by": (int(x[1]), x[2]), "table": TABLE}
            self.parameters.update(amount=float(x[3]) * self.parameters["gain"])
            found["part"], found["sizes"] = x[: int(x[0]) % 3] * 2, SIZES
            x = x + self.parameters.get("amount") + self.last["by"][0]
        if x[0] == 16:
            raise KeyError("sixteen")
        return {"x": x, "applied": self.parameters["applies"]}


def is_compiled(dataset):
    return ", assignments" in dataset.explain()


@pytest.mark.parametrize("settings", [{}, {"optimize": False}, {"chunk_rows": 1}])
def test_each_row_leaves_what_a_plain_call_would(settings):
    plain, mapped = Shift(), Shift()
    dataset = configured(Dataset.from_tensor_slices(ROWS).map(mapped), **settings)
    assert is_compiled(dataset)
    rows = iter(dataset)
    for row in ROWS:
        if row[0] == 16:
            with pytest.raises(KeyError):
                plain(row.copy())
            with pytest.raises(KeyError):
                next(rows)
        else:
            assert_same([next(rows)], [plain(row.copy())])
        assert repr(vars(mapped)) == repr(vars(plain))
    assert mapped.last["table"] is TABLE
    assert mapped.last["sizes"] is SIZES


def test_a_changed_setting_is_obeyed_under_repeat():
    shift = Shift()
    epochs = iter(Dataset.from_tensor_slices(ROWS[1:2]).map(shift).repeat())
    assert next(epochs)["x"][0] == 4 + 14 + 5
    shift.parameters["gain"] = 0
    assert next(epochs)["x"][0] == 4 + 5


def counts(state, x):
    state.total = state.total + x


def reads_on_another_path(state, x):
    if x > 2:
        state.total = x
    return state.total


def reads_after_a_branch(state, x):
    if x % 2:
        state.items["last"] = x
    return state.items.get("last", x * 0)


def measures_the_dict(state, x):
    size = len(state.items)
    state.items["last"] = x
    return size


def reads_through_vars(state, x):
    before = vars(state)["total"]
    state.total = x
    return before


def copies_the_object(state, x):
    before = copy.copy(state)
    state.total = x
    return before.total


def assigns_one_list_twice(state, x):
    state.first = state.second = [x]


def counts_in_a_loop(state, x):
    for _ in range(x):
        state.total = state.total + 1
    return state.total


def puts_back_on_some_paths(state, x):
    old, state.total = state.total, x
    if x != 3:
        state.total = old
    return old


def counts_only_what_a_handler_sees(state, x):
    try:
        return np.arange(3)[x] + state.total
    except IndexError:
        state.total = state.total + 1
        return x


def adds_a_key_after_a_copy(state, x):
    size = len(state.items.copy())
    state.items["last"] = x
    return size


def assigns_at_a_key_from_the_data(state, x):
    state.items[int(x)] = 1


@pytest.mark.parametrize(
    "function",
    [
        *(counts, reads_on_another_path, reads_after_a_branch, measures_the_dict),
        *(reads_through_vars, copies_the_object, assigns_one_list_twice),
        *(assigns_at_a_key_from_the_data, counts_in_a_loop, puts_back_on_some_paths),
        *(counts_only_what_a_handler_sees, adds_a_key_after_a_copy),
    ],
)
def test_state_that_outlasts_a_row_stays_python(function):
    plain, mapped = (SimpleNamespace(total=np.int64(0), items={}) for _ in range(2))
    dataset = Dataset.range(6).map(lambda x: (x, function(mapped, x)))
    assert not is_compiled(dataset)
    assert_same(list(dataset), [(x, function(plain, x)) for x in np.arange(6)])
    assert mapped == plain


class Gain:
    def __init__(self, rarest=0.0):
        self.rarest = rarest

    def __call__(self, x):
        self.gain = random.random()
        if self.gain < self.rarest:
            raise ValueError("too quiet")
        return x * 0 + self.gain


def test_draws_are_those_of_the_row_and_resume():
    gain = Gain()
    dataset = Dataset.range(50).map(gain)
    assert is_compiled(dataset)
    random.seed(0)
    rows = iter(dataset)
    first = [(next(rows), gain.gain) for _ in range(20)]
    assert all(row == stored for row, stored in first)
    assert len(set(first)) == 20
    state = rows.state_dict()
    assert list(resumed(dataset, state)) == list(rows)


def test_a_row_that_python_runs_has_the_same_draws():
    def epoch(rarest):
        random.seed(0)
        return rows_of(Dataset.range(50).map(Gain(rarest)))

    expected = [Failure("ValueError") if gain < 0.3 else gain for gain in epoch(0.0)]
    assert_same(epoch(0.3), expected)


def test_explain_counts_the_rows_that_python_ran():
    dataset = Dataset.from_tensor_slices(ROWS).map(Shift())
    rows_of(dataset)
    assert "last time Python did 1 of 10" in dataset.explain().splitlines()[1]


def test_a_test_and_its_negation_agree_about_what_was_assigned():
    class Offset:
        def draw(self, x):
            self.applies = x[0] % 8 > 0
            if not self.applies:
                return
            self.offset = x[1]

        def __call__(self, x):
            self.draw(x)
            return x + self.offset if self.applies else x

    dataset = Dataset.from_tensor_slices(ROWS).map(Offset())
    assert is_compiled(dataset)
    assert_same(dataset, list(map(Offset(), ROWS)))


class BoundByCopy:
    """A descriptor that keeps a weak reference to its instance, and hands out a copy of itself."""

    def __init__(self, function):
        self.function, self.instance = function, None

    def __get__(self, instance, owner):
        self.instance = weakref.ref(instance)
        return copy.copy(self)

    def __call__(self, x):
        return self.function(self.instance(), x)


def test_a_copy_has_what_the_call_assigned():
    class Scale:
        def __init__(self, factor):
            self.factor = factor

        @BoundByCopy
        def apply(self, x):
            return x * self.factor

    first, second = Scale(2), Scale(5)
    dataset = Dataset.from_tensor_slices(ROWS).map(lambda x: first.apply(x) + second.apply(x))
    assert is_compiled(dataset)
    assert_same(list(dataset), list(ROWS * 7))
    assert vars(Scale)["apply"].instance() is second


def test_a_copy_that_shows_an_earlier_row_stays_python():
    settings = SimpleNamespace(gain=1)

    def function(x):
        has_run = hasattr(copy.copy(settings), "last")
        settings.last = x[0]
        return has_run

    dataset = Dataset.from_tensor_slices(ROWS).map(function)
    assert not is_compiled(dataset)
    assert list(dataset) == [False] + [True] * 9


class Step:
    """One of many in a row, each of which applies to only some rows."""

    def __init__(self, bit):
        self.bit = bit

    def __call__(self, x):
        self.last = {}
        if int(x[0]) >> self.bit & 1:
            self.last = found = {
                "size": int(x[1]),
                "part": x[:2] + self.bit,
                "at": slice(int(x[2])),
            }
            if x[1] % 3:
                self.last, self.was_odd = [found["part"], None], float(x[1])
            x = np.concatenate([x[:1], x[1:] + 1])
        return x


@pytest.mark.parametrize(("count", "looks"), [(12, False), (2, True)])
def test_steps_that_each_keep_their_own_parameters_do_not_multiply_the_paths(count, looks):
    def function_of(steps):
        def function(x):
            for step in steps:
                x = step(x)
            return x + len(steps[0].last) if looks else x

        return function

    plain, mapped = ([Step(bit) for bit in range(count)] for _ in range(2))
    rows = np.random.default_rng(0).integers(0, 4096, (60, 3)).astype(float)
    dataset = Dataset.from_tensor_slices(rows).map(function_of(mapped))
    assert is_compiled(dataset)
    for got, row in zip(dataset, rows, strict=True):
        assert_same([got], [function_of(plain)(row)])
        assert repr(list(map(vars, mapped))) == repr(list(map(vars, plain)))


@pytest.mark.parametrize("is_assigned_again", [False, True])
def test_new_keys_come_in_the_order_of_the_branch_that_was_taken(is_assigned_again):
    seen = {}

    def function(x):
        if x[0] % 8:
            seen["a"] = x[1]
        if is_assigned_again:
            seen["b"], seen["a"] = x[1], x[2]
        elif x[1] % 2 == 0:
            seen["c"], seen["b"] = x[1], x[2]
        else:
            seen["b"], seen["c"] = x[1], x[2]
        return f"{x[0]:.1f}"

    dataset = Dataset.from_tensor_slices(ROWS).map(function)
    assert is_compiled(dataset)
    assert (next(iter(dataset)), list(seen)) == (b"0.0", ["b", "a" if is_assigned_again else "c"])


@pytest.mark.parametrize("settings", [{}, {"chunk_rows": 3}])
def test_python_maps_after_it_run_on_every_row(settings):
    seen, state = [], SimpleNamespace()

    def remember(x):
        state.last = x
        return x + 100

    def doubled(x):
        seen.append(x)
        return 2 * x

    dataset = configured(Dataset.range(5).map(remember).map(doubled).map(doubled), **settings)
    assert is_compiled(dataset)
    assert list(dataset) == [400, 404, 408, 412, 416]
    assert len(seen) == 10


@contextlib.contextmanager
def changed(settings, **values):
    old = settings.copy()
    settings.update(values)
    try:
        yield
    finally:
        settings.update(old)


def scaled_by_a_setting(settings):
    def function(x):
        with changed(settings, gain=x + settings["gain"]):
            inside = np.arange(10, 14)[x] * settings["gain"]
        return inside + settings["gain"]

    return function


def test_a_setting_that_is_put_back_compiles():
    settings = {"gain": 2, "sizes": SIZES}
    dataset = Dataset.from_tensor_slices([1, 9, 3]).map(scaled_by_a_setting(settings))
    assert is_compiled(dataset)
    assert_same(rows_of(dataset), [np.int64(35), Failure("IndexError"), np.int64(67)])
    assert settings == {"gain": 2, "sizes": SIZES}
    rows = iter(dataset)
    next(rows)
    settings["gain"] = 0
    rows_of(rows)
    assert settings["gain"] == 0
    assert next(iter(dataset)) == 11


def test_a_setting_that_an_error_leaves_changed_gives_no_stale_row():
    state = SimpleNamespace(gain=1)

    def function(x):
        old, state.gain = state.gain, 5
        picked = np.arange(10, 14)[x]
        state.gain = old
        return picked * old

    rows = iter(Dataset.from_tensor_slices([1, 9, 3]).map(function))
    assert next(rows) == 11
    with pytest.raises(IndexError):
        next(rows)
    with pytest.raises(ValueError, match=r"from putting `\.gain` back"):
        next(rows)
    assert list(rows) == [65]


def test_a_count_of_errors_stays_python():
    state = SimpleNamespace(errors=0)

    def function(x):
        if x % 2:
            state.errors += 1
            raise ValueError("odd")
        return x + 100 * state.errors

    dataset = Dataset.range(5).map(function).ignore_errors()
    assert "test_assignments.py" in dataset.explain()
    with pytest.warns(UserWarning, match="2"):
        assert list(dataset) == [0, 102, 204]


def test_an_assignment_that_python_refuses_costs_only_its_row():
    state = SimpleNamespace()

    def function(x):
        if x == 1:
            state.__dict__ = x
        return x

    expected = [np.int64(0), Failure("AttributeError"), np.int64(2)]
    assert_same(rows_of(Dataset.range(3).map(function)), expected)


def test_assigning_to_a_read_only_member_raises_for_its_row():
    fixed = partial(abs)

    def function(x):
        if x == 1:
            fixed.args = (x,)
        return x + 1

    with pytest.warns(UserWarning, match="readonly attribute"):
        assert list(Dataset.range(3).map(function).ignore_errors()) == [1, 3]
