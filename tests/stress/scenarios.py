"""Ways to disturb an epoch. Each checks that its elements equal an undisturbed epoch's."""

import errno
import faulthandler
import json
import os
import signal
import threading
import time
import traceback
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pipeline
from tests.helpers import Failure, comparable, pull, wait_until
from tests.stress import faults

IS_UNDER_TSAN = "libtsan" in os.environ.get("LD_PRELOAD", "")
_MOST_MISHAPS = 6


def _check(rows, expected):
    rows = list(map(comparable, rows))
    differing = (at for at, pair in enumerate(zip(rows, expected)) if pair[0] != pair[1])
    at = next(differing, min(len(rows), len(expected)))
    assert rows == expected, f"at {at}, {rows[at:]!r:.300} for {expected[at:]!r:.300}"


def _resumed(subject, choices, state):
    iterator = iter(subject.under_any_plan(choices))
    iterator.load_state_dict(json.loads(json.dumps(state)))
    return iterator


def _in_threads(*actions):
    errors = []

    def run(action):
        try:
            action()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=run, args=(action,)) for action in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def resuming(subject, expected, choices):
    iterator, rows = iter(subject.under_any_plan(choices)), []
    for _ in range(3):
        rows += pull(iterator, choices.randint(0, len(expected) // 2 + 1))
        iterator = _resumed(subject, choices, iterator.state_dict())
    _check(rows + pull(iterator), expected)


def _through_failures(kind, is_injected, subject, choices):
    """The rows, and the injected failures that the consumer met."""
    iterator, before = iter(subject.under_any_plan(choices)), faults.calls(kind)
    with faults.failing(kind, 0, 0):  # so that Python's threads are counted
        pull(iterator)
    calls, rows, met = faults.calls(kind) - before, [], []
    iterator = iter(subject.under_any_plan(choices))
    burst = choices.choice([1, 2, 9]) if subject.shows_every_error() else 1
    with faults.failing(kind, choices.randint(0, calls), burst):
        while True:
            try:
                rows.append(next(iterator))
            except StopIteration:
                return rows, met
            except Exception as error:
                if not is_injected(error):
                    rows.append(Failure(type(error).__name__))
                    continue
                met.append(error.with_traceback(None))
                if len(met) < _MOST_MISHAPS and choices.random() < 0.5:
                    faults.plan(kind, choices.randint(0, calls), 1)


def lacking_memory(subject, expected, choices):
    for _ in range(4):
        rows, met = _through_failures(
            faults.ALLOCATION, lambda error: isinstance(error, MemoryError), subject, choices
        )
        if not any(hasattr(error, "__notes__") for error in met):  # an op's costs its element
            _check(rows, expected)


def lacking_threads(subject, expected, choices):
    rows, _ = _through_failures(
        faults.THREAD, lambda error: "start new thread" in str(error), subject, choices
    )
    _check(rows, expected)


def failing_to_read(subject, expected, choices):
    """That costs the rest of a file, so only what comes first can be compared."""
    rows, met = _through_failures(
        faults.READ, lambda error: getattr(error, "errno", 0) == errno.EIO, subject, choices
    )
    if subject.shows_every_error() and not met:
        _check(rows, expected)


def closing_from_another_thread(subject, expected, choices):
    iterator, rows = iter(subject.under_any_plan(choices)), []
    wanted = choices.randint(0, len(expected))

    def read():
        while row := pull(iterator, 1):
            rows.extend(row)

    def close():
        deadline = time.monotonic() + choices.random() / 20
        while len(rows) < wanted and time.monotonic() < deadline:
            time.sleep(0)
        iterator.close()

    _in_threads(read, close)
    _check(rows + pull(_resumed(subject, choices, iterator.state_dict())), expected)


def abandoning(subject, expected, choices):
    dataset = subject.under_any_plan(choices)
    state = iter(dataset).state_dict()
    for _ in range(4):
        iterator, count = iter(dataset), choices.randint(0, len(expected))
        iterator.load_state_dict(state)
        _check(pull(iterator, count), expected[:count])


def sharing_among_threads(subject, expected, choices):
    iterator, rows, states = iter(subject.under_any_plan(choices)), [], []

    def save():
        for _ in range(5):
            states.append(iterator.state_dict())
            time.sleep(0.001)

    _in_threads(save, *[lambda: rows.extend(pull(iterator))] * 3)
    assert Counter(repr(comparable(row)) for row in rows) == Counter(map(repr, expected))
    rest = pull(_resumed(subject, choices, choices.choice(states)))
    _check(rest, expected[len(expected) - len(rest) :])


def running_side_by_side(subject, expected, choices):
    dataset = subject.under_any_plan(choices)
    state = iter(dataset).state_dict()

    def read():
        iterator = iter(dataset)
        iterator.load_state_dict(state)
        _check(pull(iterator), expected)

    _in_threads(read, read, read)


def being_profiled(subject, expected, choices):
    iterator = iter(subject.under_any_plan(choices))
    rows = pull(iterator, choices.randint(0, len(expected)))
    with pipeline.profile():
        rows += pull(iterator, choices.randint(0, len(expected)))
    _check(rows + pull(iterator), expected)


def being_interrupted(subject, expected, choices):
    iterator, rows, is_inside = iter(subject.under_any_plan(choices)), [], False

    def interrupt(*_):
        if is_inside:
            raise KeyboardInterrupt

    handler = signal.signal(signal.SIGALRM, interrupt)
    for _ in range(_MOST_MISHAPS):
        signal.setitimer(signal.ITIMER_REAL, 10 ** choices.uniform(-4, -1.3))
        error = None
        with suppress(KeyboardInterrupt):
            try:
                is_inside = True
                # No bytecode runs between an element's delivery and its being kept.
                rows.extend(islice(iterator, choices.randint(1, len(expected) + 1)))
            except Exception as raised:
                is_inside = False
                error = type(raised).__name__
            finally:
                is_inside = False
        rows += [Failure(error)] if error else []
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, handler)
    _check(rows + pull(iterator), expected)


def _others_sleep():
    states = []
    for status in Path("/proc/self/task").glob("*/stat"):
        with suppress(OSError):
            states.append(status.read_text().rpartition(") ")[2][0])
    return len(states) - states.count("S") <= 1


def _is_lack_of_threads(row):
    return isinstance(row, Failure) and row == "RuntimeError"


def forking(subject, expected, choices):
    """A sanitizer's own locks do not survive a fork, so endings.py has those at any moment."""
    iterator = iter(subject.under_any_plan(choices))
    rows = pull(iterator, choices.randint(1, len(expected) + 1))
    wait_until(lambda: _others_sleep() and _others_sleep())
    if (child := os.fork()) == 0:
        status = 1
        try:
            faulthandler.register(signal.SIGALRM, chain=True), signal.alarm(60)
            del iterator
            if not IS_UNDER_TSAN:  # which cannot follow a child's threads
                iterator = iter(subject.under_any_plan(choices))
                with faults.failing(faults.THREAD, choices.randint(0, 2), 20):
                    rows = [row for row in pull(iterator) if not _is_lack_of_threads(row)]
                _check(rows, expected)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    status = os.waitpid(child, 0)[1]
    assert status == 0, f"the child ended with {status}"
    _check(rows + pull(iterator), expected)


ALL = [
    resuming,
    lacking_memory,
    lacking_threads,
    failing_to_read,
    closing_from_another_thread,
    abandoning,
    sharing_among_threads,
    running_side_by_side,
    being_profiled,
    being_interrupted,
    forking,
]
