"""When, where and how often the user's Python runs."""

import sqlite3
import threading

import numpy as np
import pytest
from PIL import Image

from pipeline import Dataset, TensorSpec
from tests.helpers import as_python, assert_same, pull, wait_until


def logging_generator(log, count=6):
    def generate():
        try:
            for i in range(count):
                log.append(f"yield {i}")
                yield i
        finally:
            log.append("closed")

    return generate


def logging_map(log, name):
    return lambda x: log.append(f"{name} {x}") or x


def test_synchronous_stages_run_in_the_plain_order_and_never_ahead():
    log = []
    dataset = Dataset.from_generator(logging_generator(log)).map(logging_map(log, "f"))
    iterator = iter(dataset.map(lambda x: x + 0).map(logging_map(log, "g")).batch(2))
    assert not log
    next(iterator)
    assert log == ["yield 0", "f 0", "g 0", "yield 1", "f 1", "g 1"]


@pytest.mark.parametrize(
    ("rest", "pulled"),
    [
        (lambda ds: ds, 1),
        (lambda ds: ds.map(lambda x: x + 1).batch(3), 3),
        (lambda ds: ds.shuffle(4), 4),
        (lambda ds: ds.shuffle(4).batch(3), 6),
        (lambda ds: ds.filter(lambda x: x % 3 == 2).batch(2), 6),
        (lambda ds: ds.skip(5), 6),
        (lambda ds: ds.take(2).batch(9), 2),
        (lambda ds: ds.interleave(lambda x: Dataset.range(x, 9), 4).batch(2), 2),
    ],
)
def test_only_what_the_first_element_needs_is_computed_and_on_this_thread(rest, pulled):
    threads = []
    source = Dataset.range(100).map(lambda x: threads.append(threading.get_ident()) or x)
    next(iter(rest(source)))
    assert threads == [threading.get_ident()] * pulled


def test_an_error_is_raised_before_the_rows_after_it_are_computed():
    log = []
    iterator = iter(Dataset.range(9).map(lambda x: log.append(int(x)) or 6 // int(x - 1)).batch(4))
    with pytest.raises(ZeroDivisionError):
        next(iterator)
    assert log == [0, 1]


def test_parallel_calls_really_overlap_and_are_capped():
    barrier, lock, running, most = threading.Barrier(3), threading.Lock(), [0], [0]

    def meet(x):
        with lock:
            running[0] += 1
            most[0] = max(most[0], running[0])
        if x < 3:
            barrier.wait(20)
        with lock:
            running[0] -= 1
        return x

    for source in (Dataset.range(50), Dataset.from_generator(lambda: range(50))):
        assert list(source.map(meet, num_parallel_calls=3)) == list(range(50))
    assert most == [3]


def test_parallel_interleave_opens_its_generators_together():
    barrier = threading.Barrier(3)

    def rows(n):
        barrier.wait(20)
        yield from (n, n)

    dataset = Dataset.range(3).interleave(
        lambda n: Dataset.from_generator(rows, args=(n,)), 3, 1, 3
    )
    assert list(dataset) == [0, 1, 2, 0, 1, 2]


def test_prefetch_reads_ahead_by_its_size():
    log = []
    with iter(Dataset.from_generator(logging_generator(log, 100)).prefetch(3)) as iterator:
        next(iterator)
        wait_until(lambda: len(log) >= 4)
    assert log == ["yield 0", "yield 1", "yield 2", "yield 3", "closed"]


def test_an_asynchronous_generator_lives_and_is_closed_on_one_thread():
    threads = []

    def query():
        connection = sqlite3.connect(":memory:")
        try:
            for i in range(1000):
                yield connection.execute("select ?", (i,)).fetchone()[0]
        finally:
            connection.close()
            threads.append(threading.get_ident())

    dataset = (
        Dataset.from_generator(query).map(lambda x: x + 1).prefetch(2).skip(1).take(2).repeat(3)
    )
    assert list(dataset) == [2, 3] * 3
    assert len(threads) == 3
    assert threading.get_ident() not in threads


def test_element_spec_runs_each_stage_once_and_loses_nothing():
    log = []
    once = logging_generator(log, 3)()
    dataset = Dataset.from_generator(lambda: once).map(logging_map(log, "f"))
    assert dataset.element_spec == dataset.element_spec == TensorSpec((), np.int64)
    assert log == ["yield 0", "f 0"]
    assert next(iter(dataset.batch(4))).tolist() == [0, 1, 2]
    assert log == ["yield 0", "f 0", "yield 1", "f 1", "yield 2", "f 2", "closed"]


def test_a_reused_buffer_is_copied_at_once():
    def reusing():
        buffer = np.zeros(2000)
        for i in range(5):
            buffer[:] = i
            yield buffer, buffer[:2]

    large, small = next(iter(Dataset.from_generator(reusing).shuffle(5, seed=0).batch(5)))
    assert sorted(large[:, -1]) == sorted(small[:, 0]) == [0, 1, 2, 3, 4]


def test_other_objects_travel_untouched_and_batch_stacks_what_converts():
    token, picture = object(), Image.new("L", (3, 2), 7)
    dataset = Dataset.from_generator(lambda: [(token, picture)] * 2).repeat(1).shuffle(2)
    assert all(a is token and b is picture for a, b in dataset)
    tokens, pictures = next(iter(dataset.batch(2)))
    assert tokens.tolist() == [token, token]
    assert_same([pictures], [np.full((2, 2, 3), 7, np.uint8)])


def test_batch_takes_dicts_whose_keys_come_in_any_order():
    rows = [{"a": 1, "b": 2}, {"b": 4, "a": 3}]
    assert_same(Dataset.from_generator(lambda: rows).batch(2), [{"a": [1, 3], "b": [2, 4]}])


def test_a_generator_ends_after_its_error():
    def failing():
        yield 1
        raise KeyError("boom")

    assert pull(iter(Dataset.from_generator(failing))) == [1, "KeyError"]


def test_stop_iteration_in_a_map_does_not_end_the_pass():
    dataset = Dataset.range(3).map(as_python(lambda x: next(iter([])) if x == 1 else x))
    assert pull(iter(dataset)) == [0, "RuntimeError", 2]


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (
            {"x": [1, 2, 3], "y": "a"},
            ValueError,
            r"element\['x'\] should have shape \(2,\), but has \(3,\)",
        ),
        ({"x": "ab", "y": "a"}, TypeError, r"element\['x'\] should be float32, but is 'ab'"),
        ({"x": [1, 2], "y": 3}, TypeError, r"element\['y'\] should be strings, but is 3"),
        ({"x": [1, 2]}, TypeError, r"should be a dict with keys \['x', 'y'\]"),
    ],
)
def test_a_broken_signature_names_the_leaf(value, error, message):
    signature = {"x": TensorSpec([2]), "y": TensorSpec((), str)}
    iterator = iter(
        Dataset.from_generator(lambda: [{"y": "é", "x": (1, 2)}, value], output_signature=signature)
    )
    assert_same([next(iterator)], [{"x": np.float32([1, 2]), "y": "é".encode()}])
    with pytest.raises(error, match=message):
        next(iterator)
