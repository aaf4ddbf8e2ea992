"""The step time of a trainer that is busy in Python for 5 ms, with `next` included.

Its limit is the same step on one fixed batch.
"""

import itertools
import statistics
import time
from functools import cache

from bench.workload import Workload
from bench.workloads import cifar

STEP_SECONDS, STEPS, ROUNDS = 0.005, 60, 15


def _count_to(number):
    total = 0
    for value in range(number):
        total += value
    return total


@cache
def _work_of_a_step():
    def seconds():
        start = time.perf_counter()
        _count_to(100_000)
        return time.perf_counter() - start

    return round(100_000 * STEP_SECONDS / statistics.median(seconds() for _ in range(20)))


def step():
    _count_to(_work_of_a_step())


def _dataset():
    return cifar.ours(None)()


workload = Workload(
    "neighbour", lambda folder, photos: None, times_itself=True, dataset=_dataset, step=step
)


def _mean_step(batches):
    start = time.perf_counter()
    for _ in itertools.islice(batches, STEPS):
        step()
    return (time.perf_counter() - start) / STEPS


@workload.entrant("pipeline")
def ours(folder):
    """In turns within one process, since the machine's speed drifts by more than is at stake."""
    with iter(_dataset().repeat()) as batches:
        fixed = itertools.repeat(next(batches))
        step()
        rounds = [(_mean_step(batches), _mean_step(fixed)) for _ in range(ROUNDS)]
    fed, alone = map(statistics.fmean, zip(*rounds))
    return {"seconds": {"step": fed}, "limits": {"step": alone}}
