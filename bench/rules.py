"""The compiler's rules against NumPy: a plain loop's CPU time over that of a compiled map."""

import os

# Idle BLAS threads spin, which would count as CPU time.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import inspect
import json
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache, wraps
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bench.expressions import CASES, SENTENCE, SHAPES, SIZES, Case
from pipeline import Dataset
from pipeline._compiler.frontend.tracer import RULES

TARGET = 0.8
MOST_BYTES, FEWEST_ROWS, MOST_ROWS = 96 << 20, 4, 20_000
ROUNDS, ROUNDS_IF_SLOW = 2, 6
#: In bytes a second. Code that is faster than this does not read its whole row.
FASTEST_READ = 100e9


class Timing(NamedTuple):
    family: str
    expression: str
    size: str
    dtype: str
    #: CPU seconds for each row.
    loop: float
    ours: float
    #: The time by the clock, which is less than `ours` where threads share the work.
    elapsed: float
    is_native: bool

    @property
    def ratio(self) -> float:
        return self.loop / self.ours

    def __str__(self) -> str:
        figures = f"{self.ratio:6.2f}{self.loop * 1e6:10.2f}{self.ours * 1e6:10.2f}"
        figures += f"{self.elapsed * 1e6:12.2f}"
        note = "" if self.is_native else " (Python)"
        return f"{figures}  {self.size:<7}{self.dtype:<8}{self.expression}{note}"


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


@cache
def _texts(size: int) -> np.ndarray:
    """Words in random order."""
    words = np.random.default_rng(0).choice(SENTENCE.split(), size + MOST_ROWS)
    whole, rows = b" ".join(words), min(MOST_ROWS, MOST_BYTES // 4 // size)
    return np.array([whole[3 * row : 3 * row + size] for row in range(rows)], object)


def _column(name: str, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """As many rows as there is memory for. `x` and `y` are arrays, and `n` is from 0 to 3."""
    size = int(np.prod(shape))
    rows = min(MOST_ROWS, len(_values(dtype)) // size // 2)
    if name == "n":
        return _random_bytes()[:MOST_ROWS].astype(np.int64) % 4
    if name == "text":
        return _texts(size)
    # `y` has the other half, so that reading one does not bring the other into cache
    first = rows * size if name == "y" else 0
    return _values(dtype)[first : first + rows * size].reshape(rows, *shape)


def _overlapping(column: np.ndarray, rows: int) -> np.ndarray:
    """For code that reads little of a large row. With few rows, it would time an epoch's start."""
    if len(column) >= rows:
        return column
    step = (len(column) - 1) * column.strides[0] // rows // 64 * 64
    return as_strided(column, (rows, *column.shape[1:]), (step, *column.strides[1:]))


def _prepared(case: Case, size: int, dtype: str) -> tuple[Callable[..., Any], list[np.ndarray]]:
    shape = SHAPES[case.shape][size]
    function = case.function(shape, dtype)
    return function, [_column(n, shape, dtype) for n in inspect.signature(function).parameters]


def _loop(function: Callable[..., Any], columns: list[np.ndarray]) -> Iterator[Any]:
    """Like a loader, it gives no lists or strided views."""
    for row in zip(*columns):
        result = function(*row)
        yield np.asarray(result, order="C") if isinstance(result, np.ndarray | list) else result


def _seconds(rows: Iterable[Any]) -> float:
    began = time.process_time()
    deque(rows, maxlen=0)
    return time.process_time() - began


def measure(case: Case, size: int, dtype: str, seconds: float) -> Timing:
    """The best of several rounds, in each of which the loop takes about `seconds`."""
    function, columns = _prepared(case, size, dtype)
    each = min(_seconds(_loop(function, [c[:count] for c in columns])) / count for count in (1, 3))
    wanted = min(MOST_ROWS, max(FEWEST_ROWS, int(seconds / each)))
    if each * FASTEST_READ < max(column[:1].nbytes for column in columns):
        columns = [_overlapping(column, wanted) for column in columns]
    rows = min(wanted, *map(len, columns))
    columns, passes = [column[:rows] for column in columns], wanted // rows
    dataset = Dataset.from_tensor_slices(tuple(columns)).map(function)
    _seconds(dataset)
    loop = ours = elapsed = float("inf")
    for done in range(ROUNDS_IF_SLOW):
        if done < ROUNDS or loop < TARGET * ours:
            loop = min(loop, _seconds(chain(*(_loop(function, columns) for _ in range(passes)))))
            began = time.perf_counter()
            ours = min(ours, _seconds(chain(*[dataset] * passes)))
            elapsed = min(elapsed, time.perf_counter() - began)
    labels = case.family, case.name, SIZES[size], np.dtype(dtype).name
    count = rows * passes
    is_native = "Python" not in dataset.explain()
    return Timing(*labels, loop / count, ours / count, elapsed / count, is_native)


def untimed_rules() -> list[object]:
    """The keys of the rules that no expression applies. Synonyms share one rule."""
    applied = set()

    def recording(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def record(*args: Any, **kwargs: Any) -> Any:
            applied.add(function)
            return function(*args, **kwargs)

        return record

    with mock.patch.dict(RULES, {key: recording(function) for key, function in RULES.items()}):
        for case in CASES:
            function, columns = _prepared(case, 0, case.dtypes[0])
            Dataset.from_tensor_slices(tuple(c[:1] for c in columns)).map(function).explain()
    return [key for key, function in RULES.items() if function not in applied]


def _print_summary(timings: list[Timing]) -> None:
    families: dict[str, list[Timing]] = defaultdict(list)
    for timing in timings:
        families[timing.family].append(timing)
    print(f"\n| family | timings | {' | '.join(SIZES)} | lowest | below {TARGET} |")
    for family, own in (*families.items(), ("all", timings)):
        by_size = ([t.ratio for t in own if t.size == size] for size in SIZES)
        medians = " | ".join(f"{statistics.median(ratios):.1f}" for ratios in by_size if ratios)
        lowest, slow = min(t.ratio for t in own), sum(t.ratio < TARGET for t in own)
        print(f"| {family} | {len(own)} | {medians} | {lowest:.2f} | {slow} |")
    late = sum(timing.loop < TARGET * timing.elapsed for timing in timings)
    print(f"\nBy elapsed time, {late} are below {TARGET}.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.rules", description=__doc__)
    parser.add_argument("names", nargs="*", help="families, or parts of expressions; default all")
    parser.add_argument("--below", type=float, default=TARGET, help="print the ratios below this")
    parser.add_argument("--seconds", type=float, default=0.02, help="of the loop, in each round")
    parser.add_argument("--size", action="append", choices=SIZES, help="leave the rest out")
    parser.add_argument("--json", type=Path, help="write every timing here")
    parser.add_argument("--untimed", action="store_true", help="list the rules with no expression")
    arguments = parser.parse_args()
    if arguments.untimed:
        print(*untimed_rules(), sep="\n")
        return
    families, names = {case.family for case in CASES}, arguments.names
    parts = [name for name in names if name not in families]
    cases = [c for c in CASES if not names or c.family in names or any(p in c.name for p in parts)]
    if not cases:
        parser.error(f"no expression matches {' or '.join(names)}")
    timings = []
    np.seterr(all="ignore")
    figures = f"{'ratio':>6}{'loop µs':>10}{'ours µs':>10}{'elapsed µs':>12}"
    print(f"{figures}  {'size':<7}{'dtype':<8}expression")
    for case in cases:
        for dtype in case.dtypes:
            for size in map(SIZES.index, arguments.size or SIZES):
                timings.append(timing := measure(case, size, dtype, arguments.seconds))
                if timing.ratio < arguments.below or not timing.is_native:
                    print(timing, flush=True)
    _print_summary(timings)
    if arguments.json:
        arguments.json.write_text(json.dumps([t._asdict() for t in timings], indent=1) + "\n")


if __name__ == "__main__":
    main()
