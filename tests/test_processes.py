"""`executor="process"`."""

import os
import random
import signal
import threading
import time
import traceback
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pipeline
from pipeline import Dataset
from pipeline._workers import serialization
from tests.cases import noisy
from tests.helpers import (
    Failure,
    as_python,
    assert_same,
    configured,
    finish_script,
    picture,
    pull,
    resumed,
    rows_of,
    run_script,
    start_script,
    wait_until,
)

R = Dataset.range


def in_processes(dataset, function, count=2):
    return dataset.map(as_python(function), count, executor="process")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_it_gives_what_threads_give():
    Pair = namedtuple("Pair", "picture rest")
    reused = np.zeros((60, 70))

    def function(x, name):
        reused[:] = x
        if x == 7:
            raise KeyError(x)
        return Pair(reused[::-2].T if x % 2 else reused, {"draw": noisy(x), "name": name + b"!"})

    def build(**how):
        rows = Dataset.zip(R(300), Dataset.from_tensors("n").repeat()).shuffle(50, seed=1)
        return configured(rows.map(as_python(function), **how), seed=3)

    dataset, local = build(num_parallel_calls=3, executor="process"), build()
    assert "Python  in 3 processes" in dataset.explain()
    for _ in range(2):
        assert_same(rows := rows_of(dataset), rows_of(local))
    assert {type(row) for row in rows} == {Pair, Failure}


def test_pillow_images_are_batched_as_from_threads():
    images = [Image.fromarray(picture(160, 160, seed)) for seed in range(7)]
    spread = Dataset.from_indexable(images, executor="process")
    singles = iter(spread.repeat(9))
    next(singles)
    assert_same(spread.batch(3), Dataset.from_indexable(images).batch(3))
    assert all(isinstance(single, Image.Image) for single in singles)
    rows = list(in_processes(R(3), lambda x: np.full(10**5, x)))
    assert all(row.flags.writeable and row.ctypes.data % 64 == 0 for row in rows)


def test_workers_are_other_processes_that_work_at_once_and_outlast_an_epoch(tmp_path):
    def meet(x):
        (tmp_path / str(os.getpid())).touch()
        wait_until(lambda: len(list(tmp_path.iterdir())) == 3)
        return os.getpid()

    dataset = in_processes(R(30), meet, 3)
    pids = set(dataset)
    next(iter(dataset))
    assert len(pids) == 3 and os.getpid() not in pids and set(dataset) <= pids
    del dataset
    assert not any(map(is_running, pids))


def test_a_function_that_compiles_needs_no_process():
    dataset = R(4).map(lambda x: x + 1, executor="process")
    assert list(dataset) == [1, 2, 3, 4] and "Python" not in dataset.explain()


def test_each_pass_sees_what_the_function_captures_then():
    settings = {"scale": 2}
    dataset = in_processes(R(3), lambda x: x * settings["scale"])
    first, settings["scale"] = list(dataset), 5
    assert (first, list(dataset)) == ([0, 2, 4], [0, 5, 10])


class Draws:
    def __len__(self):
        return 40

    def __getitem__(self, index):
        return [random.random(), np.random.random()]


def test_global_generators_differ_by_element_and_epoch_but_not_by_worker():
    def build(count):
        return configured(Dataset.from_indexable(Draws(), count, executor="process"), seed=1)

    dataset, other = build(3), build(1)
    assert other.element_spec.dtype == np.float64
    epochs = np.array([list(dataset), list(dataset)])
    assert len(np.unique(epochs)) == epochs.size
    saving = iter(other)
    assert np.array_equal(pull(saving, 25), epochs[0, :25])
    assert np.array_equal(list(resumed(dataset, saving.state_dict())), epochs[0, 25:])


def test_element_spec_calls_the_function_once(tmp_path):
    def logged(x):
        with open(tmp_path / "log", "a") as log:
            print(x, file=log)
        return x

    dataset = in_processes(R(5), logged)
    assert dataset.element_spec.shape == () and list(dataset) == [0, 1, 2, 3, 4]
    assert sorted((tmp_path / "log").read_text().split()) == list("01234")


def test_a_memory_map_goes_by_its_name_and_arrays_beside_their_pickle(tmp_path):
    np.save(tmp_path / "table.npy", table := np.arange(10**6).reshape(1000, 1000))
    mapped = np.load(tmp_path / "table.npy", mmap_mode="r")[5::2, ::-1]
    assert sum(map(len, serialization.pack_work(mapped, "")[0])) < 1000
    assert_same(Dataset.from_indexable(mapped, executor="process").take(3), table[5:11:2, ::-1])
    for array in (table, table.T, table[::2], mapped):
        pickled, *buffers = serialization.pack({"x": array})
        assert len(pickled) < 1000 and len(buffers[0]) == array.nbytes


class Awkward(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def raises(x):
    if x == 1:
        raise ValueError("mine")
    if x == 2:
        raise Awkward(1, 2)
    if x == 3:
        raise OSError(threading.Lock())
    return threading.Lock() if x == 4 else x


def test_an_exception_arrives_in_place_with_its_traceback():
    iterator = iter(in_processes(R(6), raises))
    assert next(iterator) == 0
    with pytest.raises(ValueError) as caught:
        next(iterator)
    text = "".join(traceback.format_exception(caught.value))
    assert caught.value.args == ("mine",) and 'raise ValueError("mine")' in text
    assert "on element 1 of range(6)" in text
    for kind, message in [(Awkward, "1 and 2"), (RuntimeError, "OSError"), (TypeError, "pickle")]:
        with pytest.raises(kind, match=message):
            next(iterator)
    assert list(iterator) == [5]


def test_an_element_that_cannot_be_sent_costs_only_itself():
    rows = Dataset.from_generator(lambda: [1, threading.Lock(), 3])
    assert rows_of(in_processes(rows, abs)) == [1, Failure("TypeError"), 3]


def test_mistakes_are_named():
    lock = threading.Lock()
    with pytest.raises(TypeError, match=r"map\(untraceable\) cannot be sent.*_thread.lock"):
        list(in_processes(R(3), lambda x: lock.locked()))
    with pytest.raises(ValueError, match=r"executor must be .*got 'ray'"):
        R(3).map(abs, executor="ray")
    with pytest.raises(ValueError, match="synchronous map cannot have executor"):
        R(3).map(abs, synchronous=True, executor="process")


@pytest.mark.parametrize("victim", [os.getpid, os.getppid], ids=["worker", "fork server"])
def test_the_work_of_a_killed_process_is_redone(victim):
    iterator = iter(in_processes(R(400), lambda x: (time.sleep(0.002) or x, victim())))
    rows = []
    for _ in range(3):
        rows += pull(iterator, 100)
        if is_running(rows[-1][1]):
            os.kill(rows[-1][1], signal.SIGKILL)
    rows += pull(iterator)
    assert [x for x, _ in rows] == list(range(400))
    assert not is_running(rows[99][1])


@pytest.mark.parametrize(
    "start_helper",
    [lambda: os.fork() or time.sleep(1000) or os._exit(0), lambda: os.system("sleep 1000 &")],
    ids=["fork", "exec"],
)
def test_a_helper_that_outlives_its_worker_does_not_hide_the_death(start_helper, tmp_path):
    def dies_once(x):
        if x == 3 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            start_helper()
            os.kill(os.getpid(), signal.SIGKILL)
        return x

    assert list(in_processes(R(6), dies_once)) == list(range(6)) and (tmp_path / "died").exists()


def test_an_element_that_keeps_killing_workers_is_reported_and_the_rest_come():
    def fatal(x):
        return os.kill(os.getpid(), signal.SIGKILL) if x == 70 else x

    iterator = iter(in_processes(R(200), fatal))
    assert pull(iterator, 70) == list(range(70))
    with pytest.raises(RuntimeError, match=r"3 workers in a row died.*SIGKILL") as caught:
        next(iterator)
    assert "element 70 of range(200)" in caught.value.__notes__[0]
    assert list(iterator) == list(range(71, 200))


STUCK = """
import os, signal, subprocess, sys, threading, time
from pipeline import Dataset

signal.signal(signal.SIGINT, signal.default_int_handler)

def stuck(x):
    if x:
        time.sleep(1000)
    return os.getpid(), os.getppid(), subprocess.Popen(["sleep", "1000"]).pid

def rows():
    yield 0
    delivered.wait()
    yield from range(1, 9)

delivered = threading.Event()
iterator = iter(Dataset.from_generator(rows).map(stuck, 2, executor="process"))
try:
    pids = next(iterator)
    delivered.set(), time.sleep(0.1)
    print(*pids, flush=True)
    sys.argv[1] == "exit" or next(iterator)
except KeyboardInterrupt:
    pass
"""


@pytest.mark.parametrize("ending", ["exit", "SIGINT", "SIGKILL"])
def test_nothing_is_left_behind_however_the_parent_ends(ending):
    parent = start_script(STUCK, ending)
    pids = parent.stdout.readline().split()
    if ending != "exit":
        parent.send_signal(signal.Signals[ending])
    assert finish_script(parent) == (-9 * (ending == "SIGKILL"), "", "") and len(pids) == 3
    wait_until(lambda: not any(map(is_running, pids)))


def test_what_main_defines_needs_no_guard_and_a_forked_child_has_its_own_workers():
    assert run_script("""
        import dataclasses, os, sys, warnings
        from pipeline import Dataset
        warnings.simplefilter("ignore", DeprecationWarning)

        @dataclasses.dataclass
        class Box:
            pid: int
            def label(self):
                return LABEL

        dataset = Dataset.range(9).map(lambda x: Box(os.getpid()), 1, executor="process")
        LABEL = "old"
        (before,) = {box.pid for box in dataset}
        if not (child := os.fork()):
            sys.exit(next(iter(dataset)).pid == before)
        box = next(iter(dataset))
        LABEL = "new"
        print(os.waitpid(child, 0)[1], type(box) is Box, box.pid == before, box.label())
        print("/dev/shm" in open(f"/proc/{before}/maps").read())
    """) == (0, "0 True True new\nFalse\n", "")


def test_the_profiler_advises_it_for_a_stage_that_holds_the_gil():
    def spin(x):
        return sum(range(200_000)) * 0 + x

    with pipeline.profile() as before:
        list(R(100).map(as_python(spin)))
    with pipeline.profile() as after:
        list(in_processes(R(100), spin))
    advice = {each["kind"]: each["text"] for each in before.to_dict()["datasets"][0]["advice"]}
    assert 'executor="process"' in advice["processes"]
    assert "in its 2 worker process" in str(after) and "executor=" not in str(after)
