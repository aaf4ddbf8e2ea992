"""Measures one entrant, in a process of its own: `python -m bench.measure WORKLOAD NAME DATA`."""

import json
import os
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bench.workloads import load

RESULT_PREFIX = "result: "
_CHECKED_BATCHES, _CHECKED_AT_ONCE = 8, 1 << 16


def first_leaf(batch: Any) -> Any:
    while isinstance(batch, tuple | list | dict):
        batch = next(iter(batch.values() if isinstance(batch, dict) else batch))
    return batch


@contextmanager
def confined_to(cores: list[int]) -> Iterator[None]:
    """Binds every thread of this process."""

    def bind(allowed: set[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), allowed)

    before = os.sched_getaffinity(0)
    bind(set(cores))
    try:
        yield
    finally:
        bind(before)


def _descendants(process: int) -> list[int]:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    children = []
    for listed in lists:
        with suppress(OSError):  # the thread has ended
            children += map(int, listed.read_text().split())
    return children + [deeper for child in children for deeper in _descendants(child)]


def _cpu_seconds() -> float:
    """Of this process and its workers, living or not."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = time.process_time() + ended.ru_utime + ended.ru_stime
    for child in _descendants(os.getpid()):
        with suppress(OSError):
            fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
            seconds += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return seconds


def status_bytes(path: str, *keys: str) -> int:
    lines = (line.split() for line in Path(path).read_text().splitlines())
    return sum(int(line[1]) << 10 for line in lines if line[0] in keys)


def peak_bytes() -> int:
    """This process's peak, and what its workers hold alone now."""
    if not Path("/proc/self/status").exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return status_bytes("/proc/self/status", "VmHWM:") + sum(
        status_bytes(f"/proc/{child}/smaps_rollup", "Private_Clean:", "Private_Dirty:")
        for child in _descendants(os.getpid())
    )


def _peak_bytes_of_all(batches: Any) -> int:
    """The most that this process and its workers held together, after any batch."""
    peak = 0
    for _ in batches:
        held = 0
        for process in (os.getpid(), *_descendants(os.getpid())):
            with suppress(OSError):
                held += status_bytes(f"/proc/{process}/smaps_rollup", "Pss:")
        peak = max(peak, held)
    return peak


def _describe(batches: Any) -> dict[str, Any]:
    """From an untimed start of a pass, which also lets a peer compile and start its workers."""
    moments, summary = [], {}
    for batch in islice(batches, _CHECKED_BATCHES):
        leaf = np.asarray(first_leaf(batch))
        summary = {"shape": leaf.shape, "dtype": str(leaf.dtype)} | summary
        # In small parts, which do not add to the peak of memory.
        for part in np.array_split(leaf, min(len(leaf), 1 + leaf.size // _CHECKED_AT_ONCE)):
            rows = part.reshape(len(part), -1).astype(float)
            moments += zip(rows.mean(axis=1), np.square(rows).mean(axis=1))
    mean, square = np.mean(moments, axis=0)
    return summary | {"mean": mean, "deviation": max(0, square - mean**2) ** 0.5}


def measure(workload: str, name: str, data: Path) -> dict[str, Any]:
    one_pass = load(workload).entrants[name].build(data)
    if load(workload).times_itself:
        return dict(one_pass)
    summary = _describe(one_pass())
    batches = iter(one_pass())
    elements, cpu, start = 0, _cpu_seconds(), time.perf_counter()
    for batch in batches:
        elements += len(batch if type(batch) is np.ndarray else first_leaf(batch))
    seconds = time.perf_counter() - start
    return summary | {
        "elements": elements,
        "rate": elements / seconds,
        "cpu_per_element": (_cpu_seconds() - cpu) / elements,
        "peak_bytes": (
            _peak_bytes_of_all(one_pass()) if load(workload).has_workers else peak_bytes()
        ),
    }


if __name__ == "__main__":
    print(RESULT_PREFIX + json.dumps(measure(sys.argv[1], sys.argv[2], Path(sys.argv[3]))))
