import contextlib
import gc
import time

import numpy as np
import pytest

from pipeline import Dataset
from pipeline._runtime.core.writer import normalize_element
from tests import tricky_control_flow, tricky_library, tricky_objects  # noqa: F401
from tests.helpers import Failure, assert_same, is_native, rows_of
from tests.tricky import TRICKY

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def inputs(vectors):
    return np.arange(24, dtype=np.float32).reshape(6, 4) if vectors else np.arange(6)


def plain_loop(function, rows):
    results = []
    for row in rows:
        try:
            result = function(row)
            results.append(normalize_element(tuple(result) if isinstance(result, list) else result))
        except Exception as error:
            results.append(Failure(type(error).__name__))
    return results


@pytest.mark.parametrize("source", ["array", "generator"])
@pytest.mark.parametrize("name", TRICKY)
def test_results_and_effects_are_those_of_a_plain_loop(name, source):
    factory, vectors, _ = TRICKY[name]
    expected_log, log, data = [], [], inputs(vectors)
    expected = plain_loop(factory(expected_log), inputs(vectors))
    rows = (
        Dataset.from_tensor_slices(data)
        if source == "array"
        else Dataset.from_generator(lambda: data)
    )
    mapped = rows.map(factory(log))
    mapped.explain()
    assert_same(rows_of(mapped), expected)
    assert repr(log) == repr(expected_log)
    np.testing.assert_array_equal(data, inputs(vectors))


@pytest.mark.parametrize("name", [name for name, case in TRICKY.items() if case[2]])
def test_pure_ones_run_natively(name):
    factory, vectors, _ = TRICKY[name]
    dataset = Dataset.from_tensor_slices(inputs(vectors)).map(factory([]))
    assert is_native(dataset), dataset.explain()


def test_explain_gives_the_line_and_the_reason():
    def jitter(x):
        x = x + 1
        return x + time.time()

    report = Dataset.range(3).map(jitter).explain()
    assert f"{__file__}:{jitter.__code__.co_firstlineno + 2}" in report
    assert "`time.time` is not known to be pure" in report


def test_captured_values_are_read_at_each_first_next():
    scale = 1
    dataset = Dataset.range(3).map(lambda x: x * scale)
    iterator = iter(dataset)
    scale = 2
    assert list(iterator) == [0, 2, 4]
    seen = []
    for x in dataset:
        seen.append(x)
        scale = 3
    assert (seen, list(dataset)) == ([0, 2, 4], [0, 3, 6])


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_failed_trace_leaves_no_context_manager_open():
    closed = []

    @contextlib.contextmanager
    def noted():
        try:
            yield
        finally:
            closed.append(True)

    def function(x):
        with noted():
            return x + 0 * time.time()

    assert list(Dataset.range(3).map(function)) == [0, 1, 2]
    gc.collect()
    assert len(closed) == 3


def test_errstate_is_honoured():
    with np.errstate(divide="raise"):
        rows = rows_of(Dataset.range(2).map(lambda x: 1.0 / x))
    assert_same(rows, [Failure("FloatingPointError"), 1.0])
