"""What tricky_control_flow.py cannot show: stopping a loop, and the report of what is Python."""

import logging
import random
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
import warnings

import numpy as np
import pytest

import pipeline
from pipeline import Dataset
from pipeline._compiler.frontend import state
from tests.against_python import check
from tests.helpers import is_native, natively

ENDLESS = """
import signal
import numpy as np
from pipeline import Dataset

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

def spin(x):
    while x % 2 == 0:
        x = x + 2
    return x

dataset = Dataset.from_tensor_slices(np.arange(1, 9)).map(spin)
assert "Python" not in dataset.explain()
try:
    print("started", flush=True)
    list(dataset)
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_interrupts_a_loop_that_never_ends(tmp_path):
    (script := tmp_path / "endless.py").write_text(ENDLESS)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.3)  # so that it is most likely inside the loop
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "interrupted\n"
        finally:
            child.kill()


def test_close_stops_a_loop_that_is_read_ahead():
    def spin(x):
        while x > 0:
            x = x | 1
        return x

    dataset = Dataset.from_tensor_slices(np.arange(200) // 100).map(spin).prefetch(500)
    assert is_native(dataset)
    iterator = iter(dataset)
    assert next(iterator) == 0
    closing = threading.Thread(target=iterator.close, daemon=True)
    closing.start()
    closing.join(30)
    assert not closing.is_alive()


def test_a_list_grows_past_any_fixed_size():
    def multiples(count):
        found = []
        for i in range(count):
            if i % 3 == 0:
                found.append(i)
        return np.array(found, np.int64)

    rows = natively(Dataset.from_tensor_slices(np.array([0, 300_000, 5])).map(multiples))
    assert [row.tolist() for row in rows] == [[], list(range(0, 300_000, 3)), [0, 3]]


def test_a_report_on_a_path_that_is_taken_happens_once(capsys, caplog):
    logger = logging.getLogger("control_flow")

    def check(x):
        if x == 4:
            print("saw", x)
            logger.warning("%.1f is odd", x / 8)
            warnings.warn(f"{x / 8:.2f}", stacklevel=1)
        return x * 2

    dataset = Dataset.range(9).map(check)
    assert is_native(dataset)
    with pytest.warns(UserWarning, match="0.50") as caught:
        assert list(dataset) == list(range(0, 18, 2))
    assert (capsys.readouterr().out, caplog.messages, len(caught)) == ("saw 4\n", ["0.5 is odd"], 1)


def test_a_logger_that_is_turned_on_is_obeyed(caplog):
    logger = logging.getLogger("control_flow.quiet")
    dataset = Dataset.range(2).map(lambda x: logger.debug("saw %d", x) or x)
    assert natively(dataset) == [0, 1]
    with caplog.at_level(logging.DEBUG, logger.name):
        assert list(dataset) == [0, 1]
    assert caplog.messages == ["saw 0", "saw 1"]


def test_explain_lists_every_blocker_with_its_line():
    seen = []

    def helper(x):
        return x + len(input())

    def untidy(x):
        start = time.time()
        y = np.sqrt(x + start)
        if y > 2:
            seen.append(y)
        return helper(y) * 2

    report = Dataset.range(3).map(untidy).explain()
    first = untidy.__code__.co_firstlineno
    assert f"{__file__}:{first + 1}: `time.time`" in report
    others = [line.split("also ")[1] for line in report.splitlines() if "also " in line]
    assert [line.split(": ")[0] for line in others] == [f"{__file__}:{first + n}" for n in (4, -2)]
    assert seen == []


@pytest.mark.parametrize("first", [[1], "ab", 3])
def test_a_value_that_grows_quickly_in_a_loop_is_not_traced_for_longer_than_it_fits(first):
    def grow(n):
        value = first
        while n > 0:
            n -= 1
            for _ in range(3):
                value = value * value if type(first) is int else value + value
        return value % 7 if type(first) is int else len(value)

    assert list(Dataset.range(3).map(grow)) == [grow(n) for n in range(3)]


class Holder:
    def __init__(self, value):
        self.value = value


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (Holder, lambda held: held.value),
        (lambda value: {"key": [(value,)]}, lambda held: held["key"][0][0]),
    ],
)
def test_a_value_that_grows_inside_another_is_not_traced_for_long_either(wrap, unwrap):
    def grow(n):
        held = wrap([1])
        while n > 0:
            n -= 1
            unwrap(held).extend(unwrap(held) * 2)
        return len(unwrap(held))

    tracemalloc.start()
    try:
        assert list(Dataset.range(3).map(grow)) == [1, 3, 9]
        assert tracemalloc.get_traced_memory()[1] < 30 << 20  # 16 turns would take 340 MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "always",
    [
        lambda: random.random() < 1.0,
        lambda: not np.random.rand() >= 1,
        lambda: not random.random() < 0,
        lambda: 2 * random.random() - 1 <= 1,
        lambda: pipeline.random.uniform(size=1)[0] < 1,
    ],
)
def test_a_branch_that_no_draw_can_take_is_not_traced(always):
    check(lambda x: x / 2 if always() else x, np.arange(50))


@pytest.mark.parametrize("rarely", [lambda u: u > 0.999, lambda u: 0.9 * u < 0.001])
def test_a_branch_that_few_draws_take_is_kept(rarely):
    dataset = Dataset.range(50_000).map(lambda x: 1 if rarely(random.random()) else 0)
    assert 10 < sum(natively(dataset)) < 120


def test_what_only_some_cases_need_fails_no_row_of_another():
    def function(x, choice):
        cases = [lambda: x[1:] + x[choice // 2 + 1 :], lambda: (x[1:] + x[choice // 2 + 1 :]) * 2]
        return [*cases, lambda: x[1:]][choice]()

    check(function, np.arange(30.0 * 5000).reshape(30, -1), np.arange(30) % 3)


def test_the_methods_of_sets_can_be_called_on_their_class():
    check(
        lambda x: x + len(set.difference({1, 2, 3}, frozenset.union(frozenset([1])))), np.arange(5)
    )


def test_a_loop_sets_and_reads_items_of_a_matrix():
    def edit_distance(a, b, n):
        table = np.zeros((n + 1, len(b) + 1), np.int32)
        table[0] = np.arange(len(b) + 1)
        for i in range(n):
            table[i + 1, 0] = i + 1
            for j in range(n - 1):
                same = table[i, j] + (a[i] != b[j])
                table[i + 1, j + 1] = min(table[i, j + 1] + 1, table[i + 1, j] + 1, same)
        return table[-1], table.T[n - 3, -n]

    rng = np.random.default_rng(0)
    check(edit_distance, *rng.integers(0, 3, (2, 30, 6)), rng.integers(1, 9, 30))


@pytest.mark.parametrize("last", [1, np.ones(2)])
def test_a_long_loop_with_branches_that_write(last):
    steps = [*range(39), last]  # if they differ in type, the loop must stay unrolled

    def function(x):
        for i in range(40):
            if x[i] > 0:
                x[i : i + 2] += np.int64(np.sum(steps[i]))
        return x

    check(function, np.random.default_rng(0).integers(-30, 3, (20, 41)))


def test_many_special_cases_for_an_empty_array_leave_only_those_rows_to_python():
    def kept(x, limit):
        x = x[x > limit]
        return np.zeros((0, 1), np.int8) if len(x) == 0 else x

    def function(x):
        parts = [kept(x, limit / 20) for limit in range(9)]
        return np.float64(sum(part.sum() for part in parts))

    rows = np.random.default_rng(0).random((100, 4))
    rows[::20] /= 4
    check(function, rows, most_in_python=0.1)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_seeded_generator_that_is_not_drawn_from_compiles(make):
    def filled(x, fill, generator):
        return generator.random() if fill == "random" else x + fill

    seeds = np.array([0, 5, -1, 2**32 - 1, 2**32])
    check(lambda seed: filled(seed, 2, make(seed)), seeds, most_in_python=0.2)
    drawing = Dataset.range(3).map(lambda seed: filled(seed, "random", make(seed)))
    assert list(drawing) == [make(seed).random() for seed in range(3)]


def test_a_constant_of_another_type_is_not_taken_for_a_rare_case():
    floats = Dataset.range(3).map(lambda x: x if x > 100 else 1.5)
    assert list(floats.concatenate(Dataset.from_tensor_slices(np.ones(1)))) == [1.5] * 3 + [1]


def test_a_function_of_too_many_calls_is_soon_left_to_python(monkeypatch):
    def nested(depth):
        return nested(depth - 1) + nested(depth - 1) if depth else 1

    monkeypatch.setattr(state, "_MOST_CALLS", 200)
    shallow, deep = (Dataset.range(2).map(lambda x, d=d: x + nested(d)) for d in (5, 9))
    assert is_native(shallow)
    assert "over 200 calls" in deep.explain()
    assert list(deep) == [512, 513]
