"""Saved datasets, states and mixtures, each at two sizes or more: `python -m bench.storage`."""

import json
import tempfile
import time
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np

import pipeline
from pipeline import Dataset


def cpu_seconds(action) -> float:
    def once():
        began = time.process_time()
        action()
        return time.process_time() - began

    return min(once() for _ in range(3))


def drain(dataset) -> None:
    deque(dataset, maxlen=0)


def saved_datasets(folder: Path) -> None:
    for size, count in ((64, 500_000), (4096, 50_000), (150_000, 2000)):
        Dataset.from_tensor_slices(np.ones((count, size), np.uint8)).save(folder / "saved")
        rows = Dataset.load(folder / "saved")
        for order, dataset in (("in order", rows), ("shuffled", rows.global_shuffle(seed=0))):
            seconds = cpu_seconds(partial(drain, dataset.batch(64)))
            print(f"load, {size} bytes, {order}: {1e6 * seconds / count:.2f} µs a row")


def states(folder: Path) -> None:
    for held in (1000, 10_000):
        lines = (",".join([str(row)] * 40) for row in range(3 * held))
        names = ",".join(f"feature_{column}" for column in range(40))
        (folder / "table.csv").write_text("\n".join([names, *lines]))
        with iter(pipeline.read_csv(folder / "table.csv").shuffle(held).batch(held // 4)) as rows:
            next(rows), next(rows)
            seconds, size = cpu_seconds(rows.state_dict), len(json.dumps(rows.state_dict()))
        print(f"state of {held} rows of 40 integers: {size / 1e6:.2f} MB in {1e3 * seconds:.0f} ms")


def mixtures() -> None:
    for count in (10, 1000, 10_000):
        mixture = Dataset.sample_from_datasets([Dataset.range(10**9)] * count, seed=0)
        with iter(mixture.batch(1000)) as batches:
            next(batches)
            seconds = cpu_seconds(lambda: [next(batches) for _ in range(200)])
        print(f"a draw from {count} sources: {1e6 * seconds / 200_000:.2f} µs")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        saved_datasets(Path(scratch))
        states(Path(scratch))
    mixtures()
