"""Large arrays that a Python map returns, which are passed on without a copy where that is safe."""

import weakref

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name

from pipeline import Dataset

ROWS = np.arange(6 * 20_000, dtype=np.float32).reshape(6, -1)
pytestmark = pytest.mark.usefixtures("no_leaks")


def rows_of(function):
    return Dataset.from_tensor_slices(ROWS).map(lambda x: weakref.ref(function)()(x))


def test_a_result_that_nothing_else_holds_is_not_copied():
    addresses = []

    def function(x):
        result = x + 1
        addresses.append(result.ctypes.data)
        return {"large": result, "small": x[:2], "word": b"a"}

    rows = list(rows_of(function))
    assert [row["large"].ctypes.data for row in rows][1:] == addresses[1:]
    np.testing.assert_equal(rows, [{"large": x + 1, "small": x[:2], "word": b"a"} for x in ROWS])
    assert all(row["large"].ctypes.data % 64 == 0 and row["large"].flags.writeable for row in rows)


@pytest.mark.parametrize("part", [slice(None), slice(3, None), slice(None, None, -1), slice(9)])
def test_a_result_that_the_function_keeps_is_copied(part):
    kept = []

    def function(x):
        for earlier in kept:
            earlier[:] = -1
        kept.append(x + 1)
        return kept[-1][part]

    rows = list(rows_of(function))
    np.testing.assert_equal(rows, (ROWS + 1)[:, part])
    assert not np.shares_memory(rows[-1], kept[-1])


def test_leaves_never_share_memory():
    for a, b, c in rows_of(lambda x: (x, x, x[16:])):
        assert not (np.shares_memory(a, b) or np.shares_memory(a, c) or np.shares_memory(b, c))
        assert not np.shares_memory(a, ROWS)
        np.testing.assert_equal((a, a[16:]), (b, c))


def test_arrays_can_be_zeroed_grown_and_shrunk():
    def function(x):
        grown, shrunk = x + 1, x + 2
        grown.resize(30_000, refcheck=False)
        shrunk.resize(5, refcheck=False)
        return grown, shrunk, np.zeros(20_000), np.fromiter(iter(x), np.float32), np.empty(0)

    np.testing.assert_equal(list(rows_of(function)), list(map(function, ROWS)))


def test_the_training_loop_keeps_numpys_allocator():
    assert {get_handler_name() for _ in rows_of(lambda x: x + 1)} == {"default_allocator"}
