"""Compares a compiled function with the same function in a plain loop."""

import warnings

import numpy as np

from pipeline import Dataset
from pipeline._runtime.core.leaves import as_array, as_element
from pipeline._runtime.core.structure import flatten
from tests.helpers import Failure, comparable, counting_python, is_native, rows_of


def _with_arrays(result):
    structure, parts = flatten(as_element(result) if type(result) is list else result)
    return structure.pack(as_array(part) if type(part) is list else part for part in parts)


def _plainly(function, arguments):
    try:
        return _with_arrays(function(*arguments))
    except Exception as error:
        return Failure(type(error).__name__)


def check(function, *columns, most_in_python=0.0):
    """It must compile and agree. Of the rows that do not raise, only that share may need Python."""
    columns = [np.array(c, object) if type(c) is list else c for c in columns]
    dataset = Dataset.from_tensor_slices(tuple(columns)).map(function)
    with warnings.catch_warnings(action="ignore"):
        expected = [_plainly(function, row) for row in zip(*(c.copy() for c in columns))]
        with counting_python() as calls:
            rows = rows_of(dataset)
    assert is_native(dataset), dataset.explain()
    assert len(rows) == len(expected)
    for given, row, wanted in zip(zip(*columns), rows, expected):
        assert comparable(row) == comparable(wanted), given
    failures = sum(isinstance(row, Failure) for row in expected)
    assert failures < len(expected)
    assert len(calls) - failures <= most_in_python * len(expected)
