"""Numba's functions run natively if their code is pure."""

import math

import numpy as np
import pytest

from pipeline import Dataset
from tests.helpers import assert_same, configured, is_native, natively

numba = pytest.importorskip("numba")
ROWS = np.random.default_rng(0).random((40, 4, 6))
WEIGHTS = np.linspace(1, 2, 6)


@numba.njit
def squared(x):
    return x * x


@numba.vectorize
def soft_limit(x, limit):
    if x > 100:
        raise ValueError("too large")
    return limit * math.tanh(squared(x) / limit)


@numba.guvectorize(["f8[:], f8[:], f8, f8[:], f8[:]"], "(n),(n),()->(n),()")
def running_mean(x, weights, rate, means, last):
    mean = 0.0
    for i in range(len(x)):
        means[i] = mean = mean + rate * (x[i] * weights[i] - mean)
    last[0] = mean
    if rate < 0:
        x[0] = 0


@numba.njit(nogil=True)
def peaks(x, least=0.5):
    if least < 0:
        np.ascontiguousarray(x)[0] = 0  # which Numba allows on a read-only array
    found = np.empty(len(x), np.int32)
    count = 0
    for i in numba.prange(1, len(x) - 1):
        if x[i] > max(x[i - 1], x[i + 1], least):
            found[count] = i
            count += 1
    return found[:count], count


def mapped(function, rows=ROWS):
    return Dataset.from_tensor_slices(rows).map(function)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: soft_limit(x, 2.0) + 1,
        lambda x: soft_limit(x.T[::-1], x[:, 0]),
        lambda x: soft_limit(x[0, 0], x[0, 1]),
        lambda x: soft_limit(x[x > 0.9], 2.0),
        lambda x: running_mean(x, WEIGHTS, 0.1),
        lambda x: running_mean(x[0], x[1], x[:, :2]),
        lambda x: running_mean(x[x > 0.5], x[x > 0.5], 1),
        lambda x: soft_limit(x, 2.0, out=x[::-1].copy()),
        lambda x: squared(x[0, 0]) + peaks(x[:, 1])[1],
        lambda x: peaks(x.ravel(), least=float(x[0, 0])),
    ],
)
def test_a_pure_function_is_native_and_exact(function):
    rows = natively(mapped(function))
    assert_same(rows, list(map(function, ROWS)))


def test_a_row_that_raises_costs_only_itself():
    dataset = mapped(lambda x: soft_limit(x, 2.0), np.arange(200.0) % 102)
    rows = iter(configured(dataset, chunk_rows=7))
    assert is_native(dataset)
    assert_same([next(rows) for _ in range(101)], list(soft_limit(np.arange(101.0), 2.0)))
    with pytest.raises(ValueError, match="too large"):
        next(rows)
    assert len(list(rows)) == 98


def test_sizes_that_disagree_raise():
    with pytest.raises(ValueError, match="mismatch"):
        list(mapped(lambda x: running_mean(x[x > 0.5], x[x > 0.1], 1)))


def test_a_write_to_an_input_is_kept():
    rows = list(mapped(lambda x: (running_mean(x, WEIGHTS, -1.0)[1], x)[::-1]))
    assert all(not x[:, 0].any() and x[:, 1].all() for x, _ in rows)
    rows = list(mapped(lambda x: (x, peaks(x, -1.0)[1]), ROWS[:, 0]))
    assert all(not x[0] and x[1] for x, _ in rows)
    assert ROWS.all()


def test_a_gufunc_sees_what_its_out_holds():
    @numba.guvectorize(["f8[:], f8[:]"], "(n)->(n)")
    def add_to(x, total):
        total[0] += x[0]

    def function(x):
        add_to(x, total := x * 2)
        return total

    assert_same(natively(mapped(function)), list(map(function, ROWS)))


def test_an_impure_ufunc_stays_python():
    @numba.guvectorize(["f8[:], f8[:]"], "(n)->(n)", forceobj=True)
    def in_object_mode(x, out):
        out[:] = x

    noisy = numba.vectorize(lambda x: x + np.random.random())
    loud = numba.njit(lambda x: print(x))
    calls_loud = numba.vectorize(lambda x: (loud(x), x)[1])
    for ufunc, reason in [(noisy, "`random`"), (calls_loud, "`loud`"), (in_object_mode, "object")]:
        assert reason in mapped(lambda x, ufunc=ufunc: ufunc(x)).explain()
