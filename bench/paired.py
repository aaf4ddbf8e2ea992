"""Times two ways of running one of our datasets, in turns, within one process."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench import workloads
from bench.workload import OURS, Workload

_SHORTEST, _LONGEST = 0.3, 1.0


def rate(dataset: Any, step: Callable[[], object] | None = None) -> float:
    """Elements a second, over whole passes, unless one is long."""
    count, start = 0, time.perf_counter()
    while time.perf_counter() - start < _SHORTEST:
        with iter(dataset) as elements:
            for count, _ in enumerate(elements, count + 1):  # noqa: B020
                if step:
                    step()
                if (count < 256 or not count % 64) and time.perf_counter() - start > _LONGEST:
                    break
            seconds = time.perf_counter() - start
    return count / seconds


def ratio(first: Callable[[], float], second: Callable[[], float], rounds: int) -> str:
    """The median of first / second over the rounds, with its quartiles and both median rates."""
    pairs = [(first(), second()) if n % 2 else (second(), first())[::-1] for n in range(rounds)]
    low, median, high = statistics.quantiles([a / b for a, b in pairs], method="inclusive")
    rates = " against ".join(f"{statistics.median(side):,.1f}" for side in zip(*pairs))
    return f"{median:.3f} ({low:.2f} to {high:.2f}); steps/s {rates}"


def each_workload(description: str | None) -> Iterator[tuple[Workload, Callable[[], Any], int]]:
    """As the command line asks: a workload, what builds our dataset for it, and the rounds."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default they are drawn")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    for name in arguments.workloads or workloads.in_one_process():
        workload = workloads.load(name)
        with tempfile.TemporaryDirectory() as data:
            workload.prepare(Path(data), arguments.photos)
            build = workload.dataset or workload.entrants[OURS].build(Path(data))
            yield workload, build, max(2, arguments.rounds)
