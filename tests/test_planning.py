"""What the planner merges and leaves out, and what it tells the user."""

import time
import warnings

import numpy as np
import pytest

import pipeline
from bench import tfrecords
from pipeline import Dataset, io, random
from pipeline._execution import diagnostics
from pipeline._runtime.core import transform
from tests.helpers import (
    Failure,
    as_python,
    assert_same,
    configured,
    natively,
    rows_of,
)

R = Dataset.range


def test_a_map_is_not_computed_for_rows_that_the_next_filter_drops():
    table = np.arange(3)
    dataset = R(9).map(lambda i: (i, table[i])).filter(lambda i, _: i < 3).map(lambda _, x: x * 2)
    assert natively(dataset) == [0, 2, 4]
    assert dataset.explain().count("merged with the next") == 2


def test_rows_are_still_chosen_before_the_maps_that_follow_a_filter():
    table = np.arange(5)
    dataset = R(9).filter(lambda i: i % 2 == 0).map(lambda i: table[i]).take(3)
    assert natively(dataset) == [0, 2, 4]


def test_features_that_are_never_read_are_not_parsed():
    record = tfrecords.example({"label": [7], "other": [1, 2]})
    features = {name: io.FixedLenFeature((), np.int64) for name in ("absent", "label", "other")}
    parsed = Dataset.from_tensors(record).map(lambda r: io.parse_single_example(r, features))
    dataset = parsed.map(lambda row: row["label"])
    assert natively(dataset) == [7]
    assert "parses 1 of 3 features" in dataset.explain()
    assert_same(rows_of(configured(dataset, optimize=False)), [Failure("DataError")])


def test_padding_views_and_arithmetic_fuse_and_write_into_the_batch(cpu_variant):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 20, 21, 3), np.uint8)
    mean = np.float32([1, 2, 3])

    def augment(x):
        top, left = random.integers(0, 9, 2)
        x = (np.pad(x, ((4, 4), (4, 4), (0, 0)))[top : top + 20, left : left + 21] - mean) / 7
        return x[:, ::-1]

    def built(function):
        return configured(Dataset.from_tensor_slices(pixels).map(function).batch(16), seed=1)

    notes = "pads only the crop; fuses astype(float32), subtract, divide; writes into the batch"
    assert notes in built(augment).explain()
    assert_same(natively(built(augment)), built(as_python(augment)))


@pytest.mark.parametrize("chunk_rows", [1, 5, None])
def test_a_size_that_changes_late_is_not_taken_for_the_earlier_one(chunk_rows):
    def ramp(i):
        return np.arange(300 + i // 40) * i

    dataset = configured(R(80).map(ramp).batch(8), chunk_rows=chunk_rows)
    expected = [np.stack([ramp(i) for i in range(start, start + 8)]) for start in range(0, 80, 8)]
    assert_same(natively(dataset), expected)


def test_draws_after_a_switch_are_numbered_as_python_numbers_them():
    steps = [lambda: 0.0, random.uniform, lambda: random.uniform() + random.normal()]

    def function(i):
        first = steps[i % 3]()
        second = pipeline.cond(first > 0.5, lambda: steps[(i + 1) % 3](), lambda: -1.0)
        return first, second, random.uniform()

    native, python = (configured(R(60).map(f), seed=2) for f in (function, as_python(function)))
    assert_same(natively(native), python)


def test_every_method_compiles_a_function_that_branches():
    rows = [np.arange(n) for n in (3, 1, 4, 2)]
    source = Dataset.from_tensor_slices(rows)

    def slices(x):
        return Dataset.from_tensor_slices(x if len(x) % 2 else x[::-1]).map(lambda y: y * 2)

    assert natively(source.flat_map(slices)) == [0, 2, 4, 0, 6, 4, 2, 0, 2, 0]
    assert natively(source.interleave(slices, 2)) == [0, 0, 2, 4, 6, 4, 2, 2, 0, 0]
    assert_same(natively(source.filter(lambda x: x.any() and x.max() < 3)), [rows[0], rows[3]])
    longest = source.scan(0, lambda n, x: (max(n, len(x)), x.sum() if len(x) > n else n * -1))
    assert natively(longest) == [3, -3, 6, -4]
    buckets = source.bucket_by_sequence_length(lambda x: min(len(x), 3) or 1, [3], [2, 2])
    assert [batch.shape for batch in natively(buckets)] == [(2, 4), (2, 2)]


@pytest.mark.parametrize(
    "function",
    [
        lambda i: R(i).take(1) if i % 2 else R(i).take(2),
        lambda i: R(i).map(np.negative) if i % 2 else R(i).map(np.square),
        lambda i: R(i).map((lambda n: lambda x: x * n)(2 if i % 2 else 3)),
        lambda i: R(i).concatenate(Dataset.from_tensors(np.int64(5 if i % 2 else 6))),
        lambda i: R(i).shuffle(9, seed=1 if i % 2 else 2),
    ],
)
def test_datasets_that_differ_between_branches_are_each_built(function):
    assert_same(R(7).flat_map(function), R(7).flat_map(as_python(function)))


def test_neighbouring_python_maps_enter_python_once_for_a_chunk(monkeypatch):
    entries, order = [], []
    detached = transform.call_detached
    monkeypatch.setattr(transform, "call_detached", lambda f: entries.append(1) or detached(f))

    def logged(name):
        return lambda x: order.append((name, int(x))) or x + 1

    batches = list(R(600).map(logged("a")).map(logged("b")).map(logged("c")).batch(200))
    assert_same(batches, np.arange(3, 603).reshape(3, 200))
    assert order == [(name, i + at) for i in range(600) for at, name in enumerate("abc")]
    assert len(entries) < 60


def test_explain_points_at_the_stage_that_brings_in_float64():
    source = Dataset.from_tensor_slices((np.zeros((4, 2), np.uint8), np.arange(4)))
    lines = (
        source.map(lambda x, y: (x / 255, y)).map(lambda x, y: (x + 1, y)).explain().splitlines()
    )
    assert ["float64 in element[0]" in line for line in lines] == [False, True, False]
    assert "float64" not in source.map(lambda x, y: (x / np.float32(255), y)).explain()


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: np.matrix(x).sum(), "`numpy.matrix` has no native form"),
        (lambda x: np.add(x, 1, where=x > 1), "pass `out`"),
        (lambda x: len([*range(x)]), "of run-time length, other than in a loop"),
        (lambda x: open(x), "use `pipeline.io.read_file`"),  # noqa: SIM115
        (lambda x: sum([1 if x & 1 << i else 0.5 for i in range(7)]), "one type and rank"),
    ],
)
def test_explain_says_why(function, reason):
    assert reason in R(3).map(function).explain()


def slow(x):
    time.sleep(0.002)
    return x


def warnings_of(dataset, step=0.0):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            for _ in dataset:
                time.sleep(step)
    return [str(warning.message) for warning in caught]


def test_a_python_stage_that_holds_the_consumer_up_warns_once(monkeypatch):
    monkeypatch.setattr(diagnostics, "PATIENCE", 0.01)
    (message,) = warnings_of(R(100).map(slow).batch(100))
    assert "map(slow) runs as Python on one thread" in message
    assert "`time.sleep` is not known to be pure" in message
    assert warnings_of(R(20).map(slow, num_parallel_calls=2)) == []
    assert warnings_of(R(8).map(slow), step=0.1) == []


def test_a_map_whose_rows_often_fall_back_is_not_merged_again():
    dataset = R(200).map(lambda x: x + 2).map(lambda x: int(x) ** 60 % 7)
    assert "merged with the next" in dataset.explain()
    assert list(dataset) == list(dataset) == [(x + 2) ** 60 % 7 for x in range(200)]
    assert "merged with the next" not in dataset.explain()
