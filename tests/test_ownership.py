"""What you get is yours."""

import tracemalloc

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import as_python, assert_same, configured

SOURCES = {
    "slices": lambda data: Dataset.from_tensor_slices(data),
    "one element, repeated": lambda data: Dataset.from_tensors(data[0]).repeat(6),
    "views": lambda data: Dataset.from_tensor_slices(data).map(lambda x: x[::-1].T),
    "the same array twice": lambda data: Dataset.from_tensor_slices(data).map(
        lambda x: (x + 1,) * 2
    ),
    "a constant": lambda data: Dataset.range(6).map(lambda _: data),
    "Python": lambda data: Dataset.from_tensor_slices(data).map(as_python(lambda x: (x, x))),
    "shuffled": lambda data: Dataset.from_tensor_slices(data).repeat(2).shuffle(4, seed=0),
}


@pytest.mark.parametrize("width", [3, 40_000])
@pytest.mark.parametrize("batch_size", [None, 1, 4])
@pytest.mark.parametrize("name", SOURCES)
def test_outputs_are_writable_aligned_and_share_nothing(name, batch_size, width):
    def build():
        dataset = SOURCES[name](data)
        return dataset.batch(batch_size) if batch_size else dataset

    data = np.arange(6 * 2 * width, dtype=np.float32).reshape(6, 2, width)
    original, expected = data.copy(), [np.array(row) for row in build()]
    for row, wanted in zip(build(), expected, strict=True):
        for leaf, leaf_wanted in zip(row, wanted) if isinstance(row, tuple) else [(row, wanted)]:
            assert leaf.flags.c_contiguous
            assert leaf.ctypes.data % 64 == 0
            np.testing.assert_array_equal(leaf, leaf_wanted)
            leaf[...] = -1
    np.testing.assert_array_equal(data, original)


def test_held_batches_are_never_overwritten():
    dataset = Dataset.range(4000).map(lambda x: x + np.zeros(5000, np.int32)).batch(20)
    batches = list(configured(dataset, threads=8))
    assert_same([batch[:, -1] for batch in batches], np.arange(4000).reshape(-1, 20))


def test_the_memory_behind_a_batch_has_the_buffer_protocol():
    batch = next(iter(Dataset.range(10**5).batch(10**5)))
    assert np.shares_memory(np.frombuffer(batch.base, np.int64), batch)


def test_a_memory_map_is_borrowed_and_a_huge_element_comes_read_only(tmp_path):
    mapped = np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.uint8, (4, 20 << 20))
    mapped[:, 0] = [1, 2, 3, 4]
    mapped = np.load(tmp_path / "big.npy", mmap_mode="r")[::-1]
    tracemalloc.start()
    rows = list(Dataset.from_tensor_slices(mapped))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20
    assert [row[0] for row in rows] == [4, 3, 2, 1]
    assert all(np.shares_memory(row, mapped) and not row.flags.writeable for row in rows)


@pytest.mark.parametrize("dtype", [">i4", "c8", "M8[s]", "i2,f4", "?"])
def test_any_fixed_size_dtype_is_carried(dtype):
    data = np.arange(6).astype(dtype)
    dataset = Dataset.from_tensor_slices(data).repeat(1).shuffle(1)
    assert list(dataset) == list(data)
    np.testing.assert_array_equal(next(iter(dataset.batch(6))), data)
