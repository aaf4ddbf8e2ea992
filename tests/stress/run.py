"""Puts the pipeline of each seed through every scenario, and looks for what it left behind."""

import faulthandler
import gc
import logging
import os
import random
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

from pipeline._runtime.core import native
from tests.stress import faults, scenarios
from tests.stress.pipelines import Subject, write_files

_SECONDS_TO_HANG = 180


def _held():
    for _ in range(3):  # an object that a buffer kept may keep more buffers
        gc.collect()
        native.live_buffers()
    threads = sum(thread.name.startswith("pipeline-") for thread in threading.enumerate())
    return faults.blocks(), len(os.listdir("/proc/self/fd")), threads


def _has_grown(before):
    deadline = time.monotonic() + 3
    while any(now > then for now, then in zip(_held(), before)):
        if time.monotonic() > deadline:
            return True
    return False


def _put_through(subject, note):
    expected = subject.expected()
    for scenario in scenarios.ALL:
        note(f"seed {subject.seed}, {scenario.__name__}: {subject.describe()}")
        faulthandler.dump_traceback_later(_SECONDS_TO_HANG, exit=True)
        scenario(subject, expected, random.Random(f"{subject.seed} {scenario.__name__}"))
    faulthandler.cancel_dump_traceback_later()


def main(first, count, seconds, note):
    warnings.simplefilter("ignore"), logging.disable()
    unraisable, deadline, done = [], time.monotonic() + seconds, 0
    sys.unraisablehook = lambda event: unraisable.append(f"{event.exc_value!r} in {event.object}")
    with tempfile.TemporaryDirectory() as folder:
        root = write_files(Path(folder))
        while done < count and time.monotonic() < deadline:
            # What is cached for the process's life grows only the first time.
            for _ in range(3):
                before = _held()
                _put_through(Subject(first + done, root), note)
                if not _has_grown(before):
                    break
            else:
                raise AssertionError(f"blocks, files and threads went from {before} to {_held()}")
            assert not unraisable, unraisable
            done += 1
    assert faults.calls(faults.ALLOCATION), "the build is not linked to faults.c"
    print(f"{done} pipelines, {len(scenarios.ALL)} scenarios, {faults.failures()} failed calls")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:4]), note=Path(sys.argv[4]).write_text)
