"""Programs that exit, are interrupted or fork at a random moment. None may hang, crash or print."""

import argparse
import faulthandler
import logging
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter
from pathlib import Path

from tests.helpers import comparable, pull
from tests.stress.pipelines import Subject, write_files

_SECONDS_TO_HANG = 20


def _train(dataset):
    """Loops forever, finishing some epochs and dropping others, to reach every phase of one."""
    while True:
        pull(iter(dataset))
        pull(iter(dataset), 3)


def _in_background(dataset):
    threading.Thread(target=_train, args=(dataset,), daemon=True).start()


def exit_in_the_loop(subject, dataset, delay):
    deadline = time.monotonic() + delay
    while True:
        iterator = iter(dataset)
        while time.monotonic() < deadline and pull(iterator, 1):
            pass
        if time.monotonic() >= deadline:
            sys.exit()


def exit_under_a_thread(subject, dataset, delay):
    _in_background(dataset)
    time.sleep(delay)


def exit_from_a_handler(subject, dataset, delay):
    signal.signal(signal.SIGALRM, lambda *_: sys.exit())
    signal.setitimer(signal.ITIMER_REAL, delay)
    _train(dataset)


def interrupt(subject, dataset, delay):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        _train(dataset)
    except KeyboardInterrupt:
        pull(iter(dataset), 1)


def fork(subject, dataset, delay):
    expected, inherited = subject.expected(), iter(dataset)
    state = inherited.state_dict()
    pull(inherited, 1)
    _in_background(dataset)
    time.sleep(delay)
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0, "the child failed"
        assert list(map(comparable, pull(inherited))) == expected[1:]
    else:
        iterator = iter(dataset)
        iterator.load_state_dict(state)
        assert list(map(comparable, pull(iterator))) == expected


ENDINGS = [exit_in_the_loop, exit_under_a_thread, exit_from_a_handler, interrupt, fork]


def _live_and_end(seed, root):
    choices, subject = random.Random(seed), Subject(seed, root)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1, chain=True)
    dataset = subject.under_any_plan(choices)
    ENDINGS[seed % len(ENDINGS)](subject, dataset, 10 ** choices.uniform(-3, -1))


def _await(child):
    deadline = time.monotonic() + _SECONDS_TO_HANG
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            os.killpg(child, signal.SIGUSR1)
            deadline += 5
        time.sleep(0.002)
    return os.waitstatus_to_exitcode(ended[1])


def main(first, count):
    """Each program is a fork of this process, which returns from here, and ends as any does."""
    os.environ["PIPELINE_THREADS"] = "8"
    warnings.simplefilter("ignore"), logging.disable()
    root, failed = write_files(Path(tempfile.mkdtemp())), Counter()
    for seed in range(first, first + count):
        with open(root / "output", "w+") as output:
            if not (child := os.fork()):
                os.setpgid(0, 0)
                os.dup2(output.fileno(), 1), os.dup2(output.fileno(), 2)
                return _live_and_end(seed, root)
            status, printed = _await(child), (root / "output").read_text()
        name = ENDINGS[seed % len(ENDINGS)].__name__
        failed[name] += bool(status or printed)
        if status or printed:
            print(f"seed {seed}, {name}: status {status}\n{printed[-3000:]}", flush=True)
    shutil.rmtree(root)
    print(f"{count} programs; failures: {dict(failed)}")
    sys.exit(failed.total() > 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    main(**vars(parser.parse_args()))
