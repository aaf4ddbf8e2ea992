"""Our workloads alone on 1, 2, 4, 8 and 16 cores: `python -m bench.cores [WORKLOAD...]`.

Cores that share a cache, or are threads of one core, do not add up. So the limit is measured too:
the total rate of as many separate processes, each with one core. The last line is JSON.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import workloads
from bench.measure import confined_to, first_leaf
from bench.workload import OURS

COUNTS = (1, 2, 4, 8, 16)


def rate_on(cores: list[int], one_pass: Callable[[], Any], seconds: float) -> float:
    """Elements a second, over as many passes, or as much of one, as fit in the time."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(len(cores))  # which also keeps a forked child out of OpenMP
    with confined_to(cores):
        elements, start = 0, time.perf_counter()
        while True:
            for batch in one_pass():
                elements += len(first_leaf(batch))
                if (elapsed := time.perf_counter() - start) >= seconds:
                    return elements / elapsed


def rate_of_processes(cores: list[int], one_pass: Callable[[], Any], seconds: float) -> float:
    context = multiprocessing.get_context("fork")
    ready, rates = context.Barrier(len(cores)), context.SimpleQueue()

    def measure(core: int) -> None:
        rate_on([core], one_pass, seconds / 2)  # a child must fault in its pages
        ready.wait()
        rates.put(rate_on([core], one_pass, seconds))

    children = [context.Process(target=measure, args=[core]) for core in cores]
    for child in children:
        child.start()
    for child in children:
        child.join()
        if child.exitcode:
            raise SystemExit(f"a process ended with status {child.exitcode}")
    return sum(rates.get() for _ in cores)


def scaling(name: str, counts: list[int], arguments: argparse.Namespace) -> dict[str, Any]:
    workload, cores = workloads.load(name), sorted(os.sched_getaffinity(0))[: counts[-1]]
    runs: dict[int | str, list[float]] = {key: [] for key in [*counts, "processes"]}
    with tempfile.TemporaryDirectory() as data:
        workload.prepare(Path(data), arguments.photos)
        timed = workload.entrants[OURS].build(Path(data)), arguments.seconds
        rate_on(cores, *timed)
        for _ in range(arguments.rounds):
            for count in counts:
                runs[count].append(rate_on(cores[:count], *timed))
            runs["processes"].append(rate_of_processes(cores, *timed))
    rates = {key: statistics.median(found) for key, found in runs.items()}
    gains = {key: round(rate / rates[1], 2) for key, rate in rates.items()}
    return {"elements/s": {key: round(rate) for key, rate in rates.items()}, "gain": gains}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=["imagenet"], metavar="WORKLOAD")
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default they are drawn")
    parser.add_argument("--most", type=int, default=COUNTS[-1], help="leave out larger counts")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each measurement")
    arguments, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    wanted = [count for count in COUNTS if count <= arguments.most]
    counts, figures = [count for count in wanted if count <= cores], {}
    for name in arguments.workloads:
        figures[name] = scaling(name, counts, arguments)
        print(name, figures[name], flush=True)
    print(json.dumps(figures))
    if missing := wanted[len(counts) :]:
        raise SystemExit(f"there are only {cores} cores, so {missing} were not measured")


if __name__ == "__main__":
    main()
