"""However a loop ends, the process neither hangs, nor crashes, nor prints."""

import os
import signal
import threading
import time
import weakref

import pytest

from pipeline import Dataset
from tests.helpers import as_python, finish_script, run_script, start_script, wait_until

PRELUDE = """
import itertools, os, signal, sys, threading, time
from pipeline import Dataset, TFRecordDataset
from tests.photo_pipeline import photo_batches

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

def sleepy(x):
    time.sleep(0.001 if x < 3 else 1000)
    return x

def busy():
    for i in itertools.count():
        yield sum(range(1000))

def busy_dataset(_):
    return Dataset.from_generator(busy)

dataset = {
    "photos": lambda: photo_batches(sys.argv[2]).repeat(),
    "endless filter": lambda: Dataset.range(2**62).filter(lambda x: x < 3),
    "sleeping threads": lambda: Dataset.range(99).map(sleepy, 2),
    "sleeping caller": lambda: Dataset.range(99).map(sleepy),
    "busy generator": lambda: Dataset.from_generator(busy).map(abs, 2).batch(4).prefetch(2),
    "interleave": lambda: Dataset.range(99).interleave(busy_dataset, 3, 1, 3),
}[sys.argv[1]]()
"""
KINDS = [
    "photos",
    "endless filter",
    "sleeping threads",
    "sleeping caller",
    "busy generator",
    "interleave",
]
ENDINGS = {
    "break": "for x in dataset:\n    break",
    "exception": "try:\n    for x in dataset:\n        1 / 0\nexcept ZeroDivisionError:\n    pass",
    "exit": "iterator = iter(dataset)\nnext(iterator)",
    "exit, outliving the modules": (
        "sys.kept = iter(dataset), [m for n, m in sys.modules.items() if 'pipeline' in n]\n"
        "next(sys.kept[0])"
    ),
    "sys.exit": "for x in dataset:\n    sys.exit()",
    "exit under a daemon thread": (
        "started = threading.Event()\n"
        "def drain():\n    for x in dataset:\n        started.set()\n"
        "threading.Thread(target=drain, daemon=True).start()\nstarted.wait()"
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("kind", KINDS)
def test_it_ends_silently(kind, ending, photo_folder):
    assert run_script(PRELUDE + ENDINGS[ending], kind, photo_folder) == (0, "", "")


@pytest.mark.parametrize("kind", KINDS)
def test_ctrl_c_interrupts_and_leaves_a_usable_state(kind, photo_folder):
    loop = """
def train():
    for seen, x in enumerate(iterator):
        if seen == 2:
            print("ready", flush=True)

iterator = iter(dataset)
try:
    train()
except KeyboardInterrupt:
    print(iterator.state_dict()["format"])
"""
    process = start_script(PRELUDE + loop, kind, photo_folder)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGINT)
    assert finish_script(process) == (0, "pipeline-iterator\n", "")


def test_ctrl_c_interrupts_a_built_in_that_takes_elements_without_end():
    script = """
import collections, signal
from pipeline import Dataset

elements = iter(Dataset.range(9).repeat())
signal.signal(signal.SIGALRM, signal.default_int_handler)
try:
    next(elements), signal.setitimer(signal.ITIMER_REAL, 0.1), collections.deque(elements, 0)
except KeyboardInterrupt:
    print(next(elements) in range(9))
"""
    assert run_script(script) == (0, "True\n", "")


def test_after_an_interrupt_the_iterator_goes_on_where_it_was():
    interrupted = []

    def interrupt_once(x):
        if x == 5 and not interrupted:
            interrupted.append(x)
            raise KeyboardInterrupt
        return x

    iterator = iter(Dataset.range(8).map(interrupt_once).batch(2))
    assert [next(iterator).tolist(), next(iterator).tolist()] == [[0, 1], [2, 3]]
    with pytest.raises(KeyboardInterrupt):
        next(iterator)
    assert [batch.tolist() for batch in iterator] == [[4, 5], [6, 7]]


def test_a_forked_child_makes_new_iterators_and_refuses_an_inherited_one(photo_folder):
    script = """
import warnings
warnings.simplefilter("ignore", DeprecationWarning)
iterator = iter(dataset)
next(iterator)
for _ in range(5):
    if (child := os.fork()) == 0:
        try:
            next(iterator)
        except RuntimeError as error:
            assert "before a fork" in str(error)
            sys.exit(len(list(dataset.take(7))))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), len(next(iterator)), flush=True)
"""
    assert run_script(PRELUDE + script, "photos", photo_folder) == (0, "7 2\n" * 5, "")


def test_import_and_iter_start_no_thread():
    script = """
    import os, numpy
    count = lambda: len(os.listdir("/proc/self/task"))
    before = count()
    import pipeline
    iterator = iter(pipeline.Dataset.range(9).map(print, 2).prefetch(1))
    print(count() - before)
    """
    if not os.path.exists("/proc/self/task"):
        pytest.skip("threads are counted through /proc")
    assert run_script(script) == (0, "0\n", "")


def test_close_from_another_thread_ends_a_blocked_next():
    iterator = iter(Dataset.range(2**62).filter(lambda x: x < 1))
    next(iterator)
    rest = []
    waiting = threading.Thread(target=lambda: rest.append(list(iterator)))
    waiting.start()
    iterator.close()
    waiting.join(20)
    assert rest == [[]]


def test_a_dropped_iterator_takes_its_threads_with_it(no_leaks):
    before = threading.active_count()
    for _ in range(20):
        next(iter(Dataset.range(10**6).map(as_python(lambda x: x), 3).batch(2).prefetch(2)))
    wait_until(lambda: threading.active_count() <= before)


def test_an_error_that_was_read_ahead_does_not_keep_a_dropped_iterator_alive():
    def peek():
        iterator = iter(Dataset.range(9).map(as_python(lambda x: 1 // int(x))).shuffle(9, seed=1))
        next(iterator)
        return weakref.ref(iterator)

    assert peek()() is None


@pytest.mark.parametrize("interrupt", [KeyboardInterrupt, SystemExit])
def test_a_signal_during_a_dropped_iterators_clean_up_is_not_lost(interrupt):
    def interrupted():
        try:
            yield from range(9)
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
            time.sleep(0.05)

    def throw(*_):
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
        raise interrupt

    signal.signal(signal.SIGUSR1, throw)
    iterator = iter(Dataset.from_generator(interrupted).prefetch(1))
    next(iterator)
    with pytest.raises(interrupt):
        del iterator
        wait_until(lambda: False, seconds=5)


def test_a_pipeline_may_run_inside_anothers_function():
    inner = Dataset.range(100).map(lambda x: x * 2).batch(100)
    outer = Dataset.range(20).map(lambda x: x + next(iter(inner)).sum(), 4)
    assert list(outer) == [x + 9900 for x in range(20)]
