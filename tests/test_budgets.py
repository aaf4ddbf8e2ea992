"""AUTOTUNE in real pipelines, and the budgets that bound it."""

import os
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest

from bench import tfrecords
from pipeline import AUTOTUNE, Dataset, TFRecordDataset, io
from pipeline._execution.budgets import tuning_history_of
from pipeline._runtime.core import native
from tests.helpers import configured, run_script, wait_until

CORES = int(os.environ["PIPELINE_THREADS"])


class Crowd:
    """Counts the calls that are under way at once."""

    def __init__(self):
        self.lock, self.now, self.most = threading.Lock(), 0, 0

    def __enter__(self):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)

    def __exit__(self, *exception):
        with self.lock:
            self.now -= 1

    def sleep(self, x=None, seconds=0.01):
        with self:
            time.sleep(seconds)
        return x

    def rows(self, _):
        return Dataset.from_generator(lambda: map(self.sleep, range(5)))


def read_until(dataset, condition):
    with iter(dataset) as elements:
        wait_until(lambda: [next(elements) for _ in range(50)] and condition())


def test_a_map_that_waits_goes_far_past_the_cores_and_the_next_epoch_starts_there():
    crowd, barrier = Crowd(), None

    def fetch(x):
        if barrier and x < barrier.parties:
            barrier.wait(20)
        return crowd.sleep(x, 0.03)

    dataset = Dataset.counter().map(fetch, AUTOTUNE)
    history = tuning_history_of(dataset._traced_node, "Python")
    read_until(dataset, lambda: min(crowd.most, history.parallelism) >= 6 * CORES)
    barrier = threading.Barrier(3 * CORES)  # which no call passes until all have come
    assert list(dataset.take(100)) == list(range(100))


def spin(x):
    return sum(range(20_000)) and time.time() and x


def test_a_map_that_holds_the_gil_becomes_narrow():
    dataset = Dataset.counter().map(spin, AUTOTUNE)
    read_until(dataset, lambda: tuning_history_of(dataset._traced_node, "Python").parallelism == 1)


def test_so_does_an_interleave_and_it_widens_again_if_its_inputs_wait_for_each_other():
    barrier, blocks = threading.Barrier(CORES), threading.Event()

    def rows():
        while not blocks.is_set():
            yield spin(0)
        barrier.wait(20)
        yield 1

    # In a fixed order, an input whose buffer is full would never come to the barrier.
    files = Dataset.range(CORES).interleave(
        lambda _: Dataset.from_generator(rows), None, 1, AUTOTUNE, deterministic=False
    )
    history = tuning_history_of(files._traced_node, "Python")
    with iter(files) as elements:
        wait_until(lambda: [next(elements) for _ in range(50)] and 0 < history.parallelism <= 2)
        blocks.set()
        assert sum(elements) == CORES


@pytest.mark.parametrize("reader", ["read_file", "records"])
def test_native_reads_that_wait_go_past_the_cores(tmp_path, reader):
    """Each path is a pipe, which answers a while after it is opened."""
    crowd, paths = Crowd(), [tmp_path / str(number) for number in range(400)]

    def answer(path):
        with open(path, "wb") as pipe:
            crowd.sleep(seconds=0.02)
            pipe.write(tfrecords.frame(b"data"))

    for path in paths:
        os.mkfifo(path)
    if reader == "records":
        dataset = TFRecordDataset(paths, num_parallel_reads=32)
    else:
        dataset = Dataset.from_tensor_slices(list(map(str, paths))).map(io.read_file)
    with ThreadPoolExecutor(len(paths)) as servers:
        answers = servers.map(answer, paths)
        assert len(list(dataset)) == len(list(answers))
    assert crowd.most > 2 * CORES


def test_a_prefetch_deepens_for_a_consumer_that_takes_in_bursts():
    dataset = Dataset.from_generator(lambda: iter(lambda: time.sleep(0.003) or 0, 1))
    dataset = dataset.prefetch(AUTOTUNE)
    history = tuning_history_of(dataset._traced_node, "prefetch")
    with iter(dataset.batch(30)) as batches:
        wait_until(lambda: len(next(batches)) and not time.sleep(0.12) and history.depth >= 16)


@pytest.mark.filterwarnings("ignore:.*caps it")
@pytest.mark.parametrize("calls", [AUTOTUNE, 6])
def test_threads_caps_all_stages_together(calls):
    both = Crowd()

    def rows():
        for number in range(5):
            yield both.sleep(number)

    files = Dataset.range(6).interleave(lambda _: Dataset.from_generator(rows), 6, 1, calls)
    assert len(list(configured(files.map(both.sleep, calls).prefetch(AUTOTUNE), threads=2))) == 30
    assert both.most in (2, 3)  # one stands in for the caller if the others seem blocked


def test_a_generator_that_waits_for_the_consumer_does_not_starve_it_of_its_one_thread():
    requests = queue.Queue()
    requests.put(0)
    dataset = Dataset.from_generator(lambda: iter(requests.get, None)).map(Crowd().sleep, 2)
    seen = []
    with pytest.warns(UserWarning, match=r"calls=2, but Options\(threads=1\) caps it"):
        for number in configured(dataset, threads=1, chunk_rows=1):
            seen.append(number)
            requests.put(int(number) + 1 if number < 3 else None)
    assert seen == [0, 1, 2, 3]


def test_a_generator_whose_elements_grow_keeps_to_the_byte_budget():
    made = []

    def growing():
        for number in range(3000):
            made.append(5_000_000 if number >= 1000 else 1)
            yield np.zeros(made[-1], np.uint8)

    dataset = Dataset.from_generator(growing).prefetch(AUTOTUNE)
    with iter(configured(dataset, ram_budget=10_000_000)) as elements:
        assert len(list(islice(elements, 1000))) == 1000
        wait_until(lambda: sum(made) >= 10_000_000)
        time.sleep(0.3)
        assert sum(made) < 16_000_000


@pytest.mark.parametrize("most", [2, 3, 4])
def test_a_tuned_map_makes_do_when_no_more_threads_can_start(monkeypatch, most):
    start, started = threading.Thread.start, []

    def scarce(thread):
        if len(started) >= most:
            raise RuntimeError("can't start new thread")
        started.append(thread)
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", scarce)
    assert list(Dataset.range(40).map(Crowd().sleep, AUTOTUNE)) == list(range(40))


ELEMENT, BUDGET = 50_000_000, 120_000_000


class Tensor:
    """Stands for a framework's, which travels untouched."""

    nbytes = ELEMENT


def large(x):
    return np.full(ELEMENT, x, np.uint8)


@pytest.mark.parametrize(
    ("build", "rings"),
    [
        (lambda made: Dataset.range(99).map(made, AUTOTUNE), 1),
        (lambda made: Dataset.range(99).map(made, 32).prefetch(16), 2),
        (lambda made: Dataset.from_generator(lambda: map(made, range(99))).prefetch(AUTOTUNE), 1),
        (lambda made: Dataset.range(99).map(lambda x: made(x) is None or Tensor(), 32), 1),
        (
            lambda made: Dataset.range(2).interleave(
                lambda _: Dataset.from_generator(lambda: map(made, range(99))), 2, 1, AUTOTUNE
            ),
            2,
        ),
    ],
)
def test_python_stops_at_the_byte_budget_for_a_stalled_consumer(build, rings):
    made = []
    dataset = build(lambda x: made.append(x) or large(x))
    with iter(configured(dataset, ram_budget=BUDGET)) as elements:
        next(elements)
        wait_until(lambda: len(made) >= 3)
        time.sleep(0.4)
        assert (len(made) - 1) * ELEMENT <= BUDGET + rings * ELEMENT


@pytest.mark.skipif(not os.path.exists("/proc/self/status"), reason="it reads Linux's counters")
@pytest.mark.parametrize(("rest", "held"), [("", 1), (".batch(2)", 1 + 2), (".prefetch(64)", 2)])
def test_native_stages_stop_at_the_byte_budget_for_a_stalled_consumer(rest, held):
    code, out, err = run_script(f"""
        import re, time, numpy as np, pipeline
        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
        rows = pipeline.Dataset.range(99).map(lambda x: np.full({ELEMENT}, x, np.uint8) + 1){rest}
        assert "Python" not in rows.explain()
        elements = iter(rows.with_options(pipeline.Options(ram_budget={BUDGET})))
        before, first = peak(), next(elements)
        time.sleep(1)
        print(peak() - before - first.nbytes)
    """)
    assert (code, err) == (0, "")
    assert ELEMENT < int(out) <= BUDGET + held * ELEMENT


def test_idle_pinned_memory_is_reused_only_by_those_who_ask_and_left_for_whoever_pinned_it():
    dataset = configured(Dataset.range(1).map(lambda x: np.full(3_000_000, x, np.uint8)), threads=1)

    def first(*, takes_pinned_memory):
        with iter(dataset) as elements:
            elements.takes_pinned_memory = takes_pinned_memory
            return next(elements)

    array = first(takes_pinned_memory=True)
    array.base.is_pinned, mapping = True, array.base.mapping
    del array
    assert not first(takes_pinned_memory=False).base.is_pinned
    array = first(takes_pinned_memory=True)
    assert (array.base.mapping, array.base.is_pinned) == (mapping, True)
    assert native.take_idle_pinned(0) is None
    del array
    assert native.take_idle_pinned(mapping[1]) is None
    assert native.take_idle_pinned(0) == mapping
    native.unmap(*mapping)
