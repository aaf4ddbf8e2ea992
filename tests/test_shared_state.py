"""A function sees what an earlier stage has changed for its row, as in a plain loop."""

import heapq
import importlib.util
import random
import sys
from collections import Counter
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from pipeline import Dataset, TensorSpec
from pipeline._base.errors import UsageError
from tests.helpers import assert_same, configured, counting_python, resumed

SCALE = 1
INT = TensorSpec((), np.int64)


def by_attribute():
    state = SimpleNamespace(k=0)

    def put(x):
        state.k = x * 10
        return x

    return put, lambda x: x + state.k


def by_method_of_an_impure_object():
    class Pair:
        def __init__(self):
            self.k, self.seen = 0, []

        def note(self, x):
            self.seen.append(x)
            setattr(self, "k", int(x) // 3)  # noqa: B010

        def __call__(self, x):
            self.note(x)
            return x

        def get(self, x):
            return x + self.k

    return (pair := Pair()), pair.get


def by_global():
    def put(x):
        global SCALE
        SCALE = int(x) // 3
        return x

    return put, lambda x: x * SCALE


def by_nonlocal():
    total = 0

    def put(x):
        nonlocal total
        total += int(x)
        return x

    return put, lambda x: x + total


def by_growing_dict():
    ids = {}

    def put(x):
        ids.setdefault(int(x) % 5, len(ids) + 1)
        return x

    return put, lambda x: ids.get(int(x) % 5, -1)


def by_array():
    table = np.zeros(2, np.int64)

    def put(x):
        table[1] += x
        return x

    return put, lambda x: x + table[1]


def by_a_branch_that_the_first_row_skips():
    state = SimpleNamespace(has_begun=False, k=0, log=[])

    def put(x):
        state.log.append(x)
        if state.has_begun:
            state.k = int(x)
        state.has_begun = True
        return x

    return put, lambda x: x + state.k


def by_a_later_item_of_a_list():
    first, get = by_attribute()
    steps, log = [abs, np.positive, first], []

    def put(x):
        log.append(x)
        for step in steps:
            x = step(x)
        return x

    return put, get


def by_an_inherited_setter():
    class Base:
        _k = 0

        def keep(self, value):
            self.k = value

        @property
        def k(self):
            return self._k

        @k.setter
        def k(self, value):
            self._k = value

    class Keeper(Base):
        def keep(self, value):
            super().keep(int(value))
            return value

    return (keeper := Keeper()).keep, lambda x: x + keeper.k


def by_a_handler():
    state = SimpleNamespace(misses=0)

    def put(x):
        try:
            int("12x"[: 1 + x % 3])
        except ValueError:
            state.misses += 1
        return x

    return put, lambda x: x + state.misses


def by_a_context_manager():
    state = SimpleNamespace(k=0)

    @contextmanager
    def noting(*values, **named):
        state.k = int(values[0])
        yield

    def put(x):
        with noting(x):
            return x

    return put, lambda x: x + state.k


def changing(make, change, read):
    def pair():
        value = make()

        def put(x):
            change(value, x)
            return x

        return put, lambda x: x + read(value)

    pair.__name__ = change.__name__
    return pair


def by_copyto(table, x):
    np.copyto(table, x)


def by_out(table, x):
    return np.add(table, x, out=table)


def by_augmented_assignment(table, x):
    table += x


def by_view(table, x):
    table[x % 2][0] = x


def by_heap(heap, x):
    heapq.heappush(heap, -int(x))


def by_deletion(items, x):
    del items[0]


def by_counter(counts, x):
    counts.update([int(x) % 2])


def by_namespace(state, x):
    vars(state).update(k=int(x))


def by_computed_name(state, x):
    for name in "k".split():  # noqa: SIM905
        setattr(state, name, int(x))


PAIRS = [
    *(by_attribute, by_method_of_an_impure_object, by_global, by_nonlocal),
    *(by_growing_dict, by_array, by_a_branch_that_the_first_row_skips),
    *(by_a_later_item_of_a_list, by_an_inherited_setter, by_a_handler, by_a_context_manager),
    *(
        changing(lambda: np.zeros((2, 1), np.int64), change, lambda table: table[1, 0])
        for change in (by_copyto, by_out, by_augmented_assignment, by_view)
    ),
    changing(lambda: [0], by_heap, lambda heap: heap[0]),
    changing(lambda: list(range(99)), by_deletion, len),
    changing(lambda: Counter([1]), by_counter, lambda counts: counts[1]),
    changing(lambda: SimpleNamespace(k=0), by_namespace, lambda state: state.k),
    changing(lambda: SimpleNamespace(k=0), by_computed_name, lambda state: state.k),
]
PACKAGE = """
LEVEL, LOG = 0, []

def __getattr__(name):
    LOG.append(name)
    raise AttributeError(name)

def set_level(x):
    global LEVEL
    LEVEL = int(x)
    return x

def add_level(x):
    return x + LEVEL

class Reader:
    line = 0

    def __iter__(self):
        for self.line in range(12):
            yield self.line

class Meter:
    total = 0

    def __init__(self):
        self.history = []

    def __call__(self, x):
        if x < 0:
            return this.optional_part
        self._update(x)
        return x

    def _update(self, x):
        self.history.append(x)
        self.total += int(x)
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    (path := tmp_path / "site-packages" / "meters.py").parent.mkdir()
    path.write_text(PACKAGE)
    spec = importlib.util.spec_from_file_location("meters", path)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "meters", module)
    spec.loader.exec_module(module)
    module.this = module
    return module


def sources(put):
    class Items:
        def __len__(self):
            return 12

        def __getitem__(self, index):
            return put(np.int64(index))

    def generate():
        for x in np.arange(12):
            yield put(x)

    return {
        "map": Dataset.range(12).map(put),
        "map and more": Dataset.range(12).map(put).map(abs).skip(0),
        "generator": Dataset.from_generator(generate),
        "typed generator": Dataset.from_generator(generate, output_signature=INT),
        "indexable": Dataset.from_indexable(Items()),
    }


@pytest.mark.parametrize("source", sources(abs))
@pytest.mark.parametrize("pair", PAIRS)
def test_a_map_reads_what_was_set_for_its_row(pair, source):
    put, get = pair()
    expected = np.array([get(put(x)) for _ in range(2) for x in np.arange(12)]).reshape(-1, 6)
    put, get = pair()
    dataset = sources(put)[source].map(get).batch(6)
    assert_same([*dataset, *dataset], list(expected))
    assert "changes; pass the value in the element" in dataset.explain()


@pytest.mark.parametrize("source", sources(abs))
def test_a_change_inside_an_installed_package_is_seen(package, source):
    meter = package.Meter()
    dataset = sources(meter)[source].map(lambda x: x * 0 + meter.total).batch(12)
    assert_same(list(dataset), [np.arange(12).cumsum()])
    assert "optional_part" not in package.LOG
    dataset = sources(package.set_level)[source].map(package.add_level).batch(12)
    assert_same(list(dataset), [np.arange(12) * 2])


@pytest.mark.parametrize("form", ["for", "yield from", "generator object", "direct"])
def test_a_map_reads_the_position_of_a_reader(package, form):
    reader = package.Reader()
    rows = iter(reader)

    def loop():
        for _, x in enumerate(reader):
            yield x

    def delegate():
        yield from reader

    forms = {"for": loop, "yield from": delegate, "generator object": lambda: rows}
    dataset = Dataset.from_generator(forms.get(form, lambda: reader), output_signature=INT)
    assert_same(list(dataset.map(lambda x: x + reader.line).batch(12)), [np.arange(12) * 2])


def test_each_dataset_of_an_interleave_is_checked_for_its_own_objects(package):
    meters = [package.Meter(), package.Meter()]
    last = meters[1]

    def get(x):
        return x * 0 + last.total

    def rows_for(index):
        return Dataset.range(4).map(meters[index]).map(get).batch(4)

    assert_same(
        list(Dataset.range(2).flat_map(rows_for)), [np.zeros(4, int), np.arange(4).cumsum()]
    )


def test_what_a_package_only_reads_still_compiles(package):
    meter, names = package.Meter(), [3, 4]
    meter.scale = 2

    def generate():
        random.shuffle(order := list(names))
        for x, _ in zip(range(2), order):
            yield meter(x + len(names))

    rows = Dataset.from_generator(generate, output_signature=INT)
    dataset = rows.map(lambda x: x * meter.scale + names[0])
    assert list(dataset) == [7, 9]
    assert dataset.explain().splitlines()[-1].split()[1] == "native"


def test_a_filter_reads_what_was_set_for_its_row():
    put, get = by_attribute()
    assert list(Dataset.range(4).map(put).filter(lambda x: get(x) != 22)) == [0, 1, 3]


def test_a_map_with_assignments_reads_what_was_set_for_its_row():
    (put, get), state = by_attribute(), SimpleNamespace()

    def keep(x):
        state.last = get(x)
        return state.last

    assert list(sources(put)["typed generator"].map(keep).take(3)) == [0, 11, 22]


def test_the_native_start_of_a_map_reads_what_was_set_for_its_row():
    (put, get), seen = by_attribute(), []

    def function(x):
        row = np.sqrt(np.exp(np.arange(64.0) / 99) + 1) * 0 + get(x)
        row = np.cumsum(np.abs(row) + np.tanh(row * 0))
        seen.append(row[0])
        return row[0]

    assert list(sources(put)["typed generator"].map(function).take(4)) == [0, 11, 22, 33]


def test_other_values_of_the_same_object_still_compile():
    state = SimpleNamespace(count=0, scale=3, other=SimpleNamespace(count=7))

    def generate():
        for x in range(3):
            state.count += 1
            yield x

    rows = Dataset.from_generator(generate, output_signature=INT)
    dataset = rows.map(lambda x: x * state.scale + state.other.count)
    assert list(dataset) == [7, 10, 13]
    assert dataset.explain().splitlines()[-1].split()[1] == "native"


def hidden_change(start):
    """The change is made where no bytecode shows it, for each row from `start` on."""
    state = SimpleNamespace(k=0)

    def put(x):
        exec("state.k = k", {"state": state, "k": int(x) if x >= start else 0})
        return x

    return put, lambda x: x + state.k


@pytest.mark.parametrize("source", sources(abs))
@pytest.mark.parametrize(
    "finish",
    [lambda d: d.batch(6), lambda d: d.batch(6).prefetch(2), lambda d: d.batch(6).repeat(3)],
)
@pytest.mark.parametrize("start", [0, 3])
def test_a_hidden_change_to_the_first_rows_is_followed(start, finish, source):
    put, get = hidden_change(start)
    expected = Dataset.from_tensor_slices([get(put(x)) for x in np.arange(12)])
    put, get = hidden_change(start)
    assert_same(list(finish(sources(put)[source].map(get))), list(finish(expected)))


@pytest.mark.parametrize("source", sources(abs))
def test_a_later_hidden_change_is_followed_by_rows_and_refused_within_a_batch(source):
    put, get = hidden_change(9)
    assert list(sources(put)[source].map(get)) == [*range(9), 18, 20, 22]
    put, get = hidden_change(9)
    with pytest.raises(UsageError, match="reads `k`, which an earlier stage changed"):
        list(configured(sources(put)[source].map(get).batch(12), chunk_rows=8))


@pytest.mark.parametrize("finish", [lambda d: d, lambda d: d.prefetch(2), lambda d: d.repeat(2)])
def test_the_training_loop_may_change_a_value_at_each_step(finish):
    state = SimpleNamespace(step=0)
    rows = Dataset.from_generator(lambda: iter(range(64)), output_signature=INT)
    dataset = finish(rows.map(lambda x: x + state.step).batch(8))
    with counting_python() as calls:
        for _ in dataset:
            state.step += 1
    assert state.step in (8, 16)
    assert calls == []


def test_an_equal_value_is_no_change():
    state = SimpleNamespace(k=1000.5)

    def generate():
        for x in range(12):
            exec("state.k = state.k * 1", {"state": state})
            yield x

    dataset = Dataset.from_generator(generate, output_signature=INT).map(lambda x: x + state.k)
    with counting_python() as calls:
        assert_same(list(dataset.batch(12)), [np.arange(12) + 1000.5])
    assert calls == []


@pytest.mark.parametrize("pair", [by_attribute, lambda: hidden_change(0), lambda: hidden_change(9)])
@pytest.mark.parametrize(
    "apply",
    [
        lambda rows, get: rows.scan(np.int64(0), lambda state, x: (state, get(x))),
        lambda rows, get: rows.flat_map(lambda x: Dataset.from_tensors(get(x))),
        lambda rows, get: rows.flat_map(lambda x: Dataset.range(x, x + 1).map(get)),
    ],
)
def test_scan_and_flat_map_read_what_was_set_for_their_row(apply, pair):
    put, get = pair()
    expected = np.array([get(put(x)) for x in np.arange(12)])
    put, get = pair()
    assert_same(list(apply(sources(put)["typed generator"], get).batch(12)), [expected])


@pytest.mark.parametrize("source", sources(abs))
def test_a_hidden_change_in_rows_that_are_passed_over(source):
    def build():
        state = SimpleNamespace(k=0)

        def put(x):
            exec("state.k = k", {"state": state, "k": 100 if x >= 2 else 0})
            return x

        return sources(put)[source].map(lambda x: x + state.k)

    rows = iter(build())
    assert [next(rows) for _ in range(9)][-1] == 108
    assert list(resumed(build(), rows.state_dict())) == [109, 110, 111]
    assert list(build().skip(9)) == [109, 110, 111]
