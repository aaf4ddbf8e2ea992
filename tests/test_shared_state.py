"""A function sees what an earlier stage has changed for its row, as in a plain loop."""

from types import SimpleNamespace

import numpy as np
import pytest

from pipeline import Dataset, TensorSpec
from tests.helpers import assert_same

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


PAIRS = [
    *(by_attribute, by_method_of_an_impure_object, by_global, by_nonlocal),
    *(by_growing_dict, by_array),
]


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
