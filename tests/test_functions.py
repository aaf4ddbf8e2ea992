"""Random functions give NumPy's results: its bits, its dtypes and its exceptions.

PIPELINE_FUNCTIONS=first:end chooses the seeds.
"""

import os
from collections import Counter

import numpy as np
import pytest

from pipeline import Dataset
from tests.functions import ROWS, fresh, write_function
from tests.helpers import Failure, assert_same, configured, counting_python, is_native, rows_of

FIRST, END = map(int, os.environ.get("PIPELINE_FUNCTIONS", "0:1000").split(":"))


def plain_loop(function, columns):
    results = []
    for row in zip(*columns):
        try:
            results.append(function(*fresh(row)))
        except Exception as error:
            results.append(Failure(type(error).__name__))
    return results


def assert_close(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind != "f":
        return assert_same([actual], [expected])
    error = 4 * float(np.finfo(expected.dtype).eps) ** 0.7
    return np.testing.assert_allclose(actual, expected, rtol=error, atol=error)


def check(seed, counts):
    _, function, columns, rounded, returns_all = write_function(seed)
    expected = plain_loop(function, columns)
    mapped = Dataset.from_tensor_slices(columns).map(function)
    dataset = configured(mapped, chunk_rows=ROWS if seed % 5 else 1, optimize=seed % 7 > 0)
    with counting_python() as calls:
        rows = rows_of(dataset)
    assert len(rows) == len(expected)
    for row, wanted in zip(rows, expected):
        if isinstance(wanted, Failure) and not returns_all and not isinstance(row, Failure):
            continue
        exact = None if isinstance(wanted, Failure) else len(wanted) - rounded
        assert_same([row[:exact] if exact else row], [wanted[:exact] if exact else wanted])
        for pair in zip(row[exact:], wanted[exact:]) if exact else ():
            assert_close(*pair)
    errors = sum(isinstance(row, Failure) for row in rows)
    if len(calls) < ROWS or is_native(dataset):
        counts.update(native=1, rows=ROWS, errors=errors, left=len(calls) - errors)


@pytest.mark.timeout(0)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_random_functions():
    counts = Counter()
    for seed in range(FIRST, END):
        try:
            check(seed, counts)
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{write_function(seed).source}")
            raise
    print(f"{END - FIRST} functions: {dict(counts)}")
    assert counts["native"] > 0.9 * (END - FIRST)
    assert counts["left"] < 0.03 * counts["rows"], "too many good rows were left to Python"
