"""Random functions with loops, branches, handlers, objects and side effects equal plain Python.

PIPELINE_PROGRAMS=first:end chooses the seeds.
"""

import linecache
import os
from collections import Counter

import pytest

import pipeline
from pipeline import Dataset
from pipeline._compiler.codegen import schedule
from tests.helpers import Failure, as_python, assert_same, configured, counting_python, rows_of
from tests.programs import ROWS, write_program
from tests.test_functions import plain_loop

FIRST, END = map(int, os.environ.get("PIPELINE_PROGRAMS", "0:400").split(":"))
#: Native code leaves out work whose result is not used, and so its errors.
SKIPPABLE = [
    Failure(name) for name in ("IndexError", "KeyError", "ValueError", "ZeroDivisionError")
]


def mapped(function, columns):
    pipeline.random.set_seed(0)
    return Dataset.from_tensor_slices(columns).map(function)


def check(seed, counts):
    source, make, columns = write_program(seed)
    expected_log, log = [], []
    if "random" in source:
        expected = rows_of(mapped(as_python(make(expected_log)), columns))
    else:
        expected = plain_loop(make(expected_log), columns)
    settings = {"chunk_rows": ROWS if seed % 5 else 1, "optimize": seed % 7 > 0}
    with counting_python() as calls:
        rows = rows_of(configured(mapped(make(log), columns), **settings))
    linecache.cache.pop(f"<program {seed}>")
    skipped = [
        at
        for at, (row, wanted) in enumerate(zip(rows, expected, strict=True))
        if isinstance(wanted, Failure) and wanted in SKIPPABLE and not isinstance(row, Failure)
    ]
    assert_same(
        *([row for at, row in enumerate(each) if at not in skipped] for each in (rows, expected))
    )
    assert skipped or log == expected_log
    counts.update(native=len(calls) < ROWS, skipped=len(skipped), effects=bool(log))


@pytest.mark.timeout(0)
@pytest.mark.filterwarnings("ignore")
def test_random_programs(monkeypatch):
    counts = Counter()
    for seed in range(FIRST, END):
        # The arrays here are small, so this has half of the programs scheduled as for large ones.
        monkeypatch.setattr(schedule, "FEWEST_COSTLY_VALUES", 4096 if seed % 2 else 1)
        try:
            check(seed, counts)
        except Exception as error:
            error.add_note(f"seed {seed}:\n{write_program(seed).source}")
            raise
    print(f"{END - FIRST} programs: {dict(counts)}")
    assert counts["native"] > 0.7 * (END - FIRST)
