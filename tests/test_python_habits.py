"""Lists, datasets that grow, and generators of random numbers behave as their authors expect."""

import random
import time

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import as_python, assert_same


def lengths(text):
    return [len(word) for word in text.decode().split()]


def test_a_returned_list_of_numbers_is_one_array_and_one_of_arrays_is_a_tuple():
    texts = Dataset.from_tensor_slices(["a bb", "ccc d"])
    assert_same(texts.map(lengths).batch(2), [np.array([[1, 2], [3, 1]])])
    pairs = Dataset.range(2).map(lambda x: [np.full(2, x), x]).batch(2)
    assert_same(pairs, [(np.array([[0, 0], [1, 1]]), np.array([0, 1]))])


@pytest.mark.parametrize("wrap", [lambda ids: ids, lambda ids: {"ids": ids}])
@pytest.mark.parametrize("lines", [["a bb", "", "ccc"], ["", "", "a bb ccc"], ["a", "bb ccc", ""]])
def test_packing_goes_on_across_empty_lists(wrap, lines):
    rows = Dataset.from_tensor_slices(lines * 4).map(lambda text: wrap(lengths(text)))
    packed = [row["ids"] for row in rows.pack(6, eos=9)] if wrap(0) else None
    packed = packed or [next(iter(row.values())) for row in rows.pack(6, eos=9)]
    ids = [token for line in lines * 4 for token in (*lengths(line.encode()), 9)]
    assert_same(packed, np.reshape(ids, (4, 6)))


def test_packing_goes_on_across_integer_dtypes():
    documents = [np.uint16([1, 60_000]), np.int32([-1]), [70_000, 5], np.uint8([6, 7, 8])]
    rows = Dataset.from_generator(lambda: ({"ids": ids} for ids in documents)).pack(4)
    assert [row["ids"].tolist() for row in rows] == [[1, 60_000, -1, 70_000], [5, 6, 7, 8]]


@pytest.mark.parametrize(
    "build", [lambda rows: rows, Dataset.global_shuffle, lambda rows: rows.batch(2).unbatch()]
)
def test_an_indexable_is_read_at_its_length_in_each_epoch(build):
    items = [0, 1, 2]
    dataset = build(Dataset.from_indexable(items))
    for count in (3, 7, 2):
        items[:] = range(count)
        assert sorted(dataset) == items


def test_a_new_length_under_repeat_or_after_split_is_refused():
    items = list(range(8))
    endless, (part, _) = (
        iter(Dataset.from_indexable(items).repeat()),
        Dataset.from_indexable(items).split([0.5, 0.5]),
    )
    next(endless)
    items.append(8)
    for elements in (endless, iter(part)):
        with pytest.raises(ValueError, match=r"length of .* changed from 8 to 9"):
            next(elements)


class Noisy:
    def __init__(self, draw):
        self.draw = draw

    def __len__(self):
        return 60

    def __getitem__(self, index):
        time.sleep(0.002)
        return self.draw()


@pytest.mark.parametrize(
    "draw",
    [np.random.default_rng(0).random, np.random.RandomState(0).rand, random.Random(0).random],
)
def test_a_generator_that_is_copied_to_processes_repeats_no_draw(draw):
    rows = Dataset.from_indexable(Noisy(draw), num_parallel_calls=2, executor="process")
    assert len({*rows, *rows}) == 120


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: (np.random.seed(x), np.random.rand())[1],
        lambda x: (random.seed(int(x)), random.random())[1],
    ],
)
def test_seeding_a_shared_generator_is_refused_on_threads(draw):
    with pytest.raises(ValueError, match=r"random.seed` on several threads.*executor='process'"):
        list(Dataset.range(8).map(as_python(draw), 4))
    expected = [draw(x) for x in range(8)]
    assert list(Dataset.range(8).map(draw)) == expected
    assert list(Dataset.range(8).map(draw, 2, executor="process")) == expected
