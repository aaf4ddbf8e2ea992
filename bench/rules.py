"""The compiler's rules against NumPy: a plain loop's CPU time over that of a compiled map."""

import os

# Idle BLAS threads spin, which would count as CPU time.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import inspect
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from bench.expressions import CASES, SHAPES, SIZES, Case
from pipeline import Dataset

TARGET = 0.8
LOOP_SECONDS, MOST_BYTES, FEWEST_ROWS, MOST_ROWS = 0.02, 48 << 20, 4, 20_000
ROUNDS, ROUNDS_IF_SLOW = 2, 6


@cache
def _random_bytes() -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, MOST_BYTES, np.uint8)


@cache
def _values(dtype: str) -> np.ndarray:
    """Floats in (0, 1), integers below 50,000, or any bytes."""
    if dtype == "u1":
        return _random_bytes()
    values = _random_bytes().view(np.uint16)[: MOST_BYTES // np.dtype(dtype).itemsize]
    return ((values + 0.5) / 65536 if dtype[0] == "f" else values % 50_000).astype(dtype)


def _column(name: str, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """As many rows as there is memory for. `x` and `y` are arrays, and `n` is from 0 to 3."""
    size = int(np.prod(shape))
    rows = min(MOST_ROWS, len(_values(dtype)) // size - 1)
    if name == "n":
        return _random_bytes()[:rows].astype(np.int64) % 4
    if name == "text":
        return np.array([b"%d" % (row % 7) * size for row in range(min(rows, 2000))], object)
    first = size if name == "y" else 0
    return _values(dtype)[first : first + rows * size].reshape(rows, *shape)


def _loop(function: Callable[..., Any], columns: list[np.ndarray]) -> Iterable[Any]:
    """Like a loader, it gives no strided views."""
    return (np.asarray(function(*row), order="C") for row in zip(*columns))


def _seconds(rows: Iterable[Any]) -> float:
    began = time.process_time()
    deque(rows, maxlen=0)
    return time.process_time() - began


def measure(case: Case, size: int, dtype: str) -> tuple[float, float, bool]:
    """Seconds for each row in the loop and in the dataset, and whether that ran natively."""
    shape = SHAPES[case.shape][size]
    function = case.function(shape, dtype)
    columns = [_column(name, shape, dtype) for name in inspect.signature(function).parameters]
    each = min(_seconds(_loop(function, [c[:count] for c in columns])) / count for count in (1, 3))
    wanted = min(MOST_ROWS, max(FEWEST_ROWS, int(LOOP_SECONDS / each)))
    rows = min(wanted, *map(len, columns))
    columns, passes = [column[:rows] for column in columns], wanted // rows
    dataset = Dataset.from_tensor_slices(tuple(columns)).repeat(passes).map(function)
    _seconds(dataset)
    loop = ours = float("inf")
    for done in range(ROUNDS_IF_SLOW):
        if done < ROUNDS or loop < TARGET * ours:
            again = chain.from_iterable(_loop(function, columns) for _ in range(passes))
            loop, ours = min(loop, _seconds(again)), min(ours, _seconds(dataset))
    return loop / rows / passes, ours / rows / passes, "Python" not in dataset.explain()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="families, or parts of expressions; default all")
    parser.add_argument("--below", type=float, default=TARGET, help="print the ratios below this")
    arguments = parser.parse_args()
    names = arguments.names
    cases = [c for c in CASES if not names or c.family in names or any(n in c.name for n in names)]
    if not cases:
        parser.error(f"no expression matches {' or '.join(names)}")
    ratios, in_python = [], 0
    print(f"{'ratio':>6}{'loop µs':>10}{'ours µs':>10}  {'size':<7}{'dtype':<8}expression")
    for case in cases:
        for dtype in case.dtypes:
            for size, label in enumerate(SIZES):
                loop, ours, is_native = measure(case, size, dtype)
                ratios.append(loop / ours)
                in_python += not is_native
                if ratios[-1] < arguments.below or not is_native:
                    figures = f"{ratios[-1]:6.2f}{loop * 1e6:10.1f}{ours * 1e6:10.1f}"
                    row = f"{figures}  {label:<7}{np.dtype(dtype).name:<8}{case.name}"
                    print(row if is_native else f"{row} (Python)", flush=True)
    print(
        f"{len(ratios)} rows: median {statistics.median(ratios):.2f}, lowest {min(ratios):.2f}, "
        f"{sum(ratio < TARGET for ratio in ratios)} below {TARGET}, {in_python} in Python"
    )


if __name__ == "__main__":
    main()
