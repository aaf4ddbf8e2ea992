"""What planning costs: to start an epoch, as a graph grows, and for each inner dataset."""

import statistics
import tempfile
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.workloads import folder
from pipeline import Dataset

ROUNDS = 21


def _start(dataset: Dataset) -> float:
    """Milliseconds from `iter` until its iterators are built, and ready to be pulled."""
    began = time.perf_counter()
    with iter(dataset) as elements:
        elements._open()
        return 1e3 * (time.perf_counter() - began)


def _chain(maps: int) -> Dataset:
    dataset = Dataset.range(4)
    for _ in range(maps):
        dataset = dataset.map(lambda x: x + 1)
    return dataset


def _nest(depth: int, start: Any = 0) -> Dataset:
    rows = Dataset.range(start, start + 3)
    return rows.interleave(partial(_nest, depth - 1)) if depth else rows.map(lambda x: x * 2 + 1)


def _smooth(x: Any) -> Any:
    for _ in range(10):
        x = (x + x[::-1] * 0.5) / 1.5
    return x


def _rows_of(index: Any) -> Dataset:
    return Dataset.from_tensor_slices(np.random.default_rng(index).random((8, 16), np.float32))


def _epoch(dataset: Dataset) -> float:
    began = time.process_time()
    deque(dataset, maxlen=0)
    return 1e3 * (time.process_time() - began)


def _report(name: str, build: Callable[[], Dataset], measure: Callable[[Dataset], float]) -> None:
    first, later = [], []
    for _ in range(ROUNDS):
        first.append(measure(dataset := build()))
        later.append(measure(dataset))
    print(f"{name:<52}{statistics.median(first):>9.2f}{statistics.median(later):>9.2f}")


def main() -> None:
    print(f"{'ms to start':<52}{'first':>9}{'second':>9}")
    with tempfile.TemporaryDirectory() as data:
        folder.prepare(Path(data), None)
        _report("the README's example", folder.ours(Path(data)), _start)
    for maps in (10, 100, 1000):
        _report(f"{maps} maps", partial(_chain, maps), _start)
    print("ms of CPU for an epoch")
    _report("4 nested interleaves, 243 rows", partial(_nest, 4), _epoch)
    files = Dataset.range(100)
    _report("100 inner datasets, then a map", lambda: files.flat_map(_rows_of).map(_smooth), _epoch)
    inside = partial(files.flat_map, lambda index: _rows_of(index).map(_smooth))
    _report("100 inner datasets, each with that map", inside, _epoch)


if __name__ == "__main__":
    main()
