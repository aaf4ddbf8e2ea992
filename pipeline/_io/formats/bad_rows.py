"""Separates a block's bad rows from its good ones, so that each error affects only its row."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


class BadRows(Exception):
    def __init__(self, problems: Mapping[int, str]) -> None:
        """`problems` maps the position of each bad row, among those tried, to its message."""
        super().__init__(next(iter(problems.values())))
        self.problems = problems


class Parsed(NamedTuple):
    """A parsed block, in the form that the runtime reads."""

    #: The good rows' numbers in their file, and a Column for each leaf.
    records: Numbers
    columns: Sequence[Any]
    #: In order, for each bad row: how many good ones come before it, its number, and its problem.
    problems: Sequence[tuple[int, int, str]] = ()


NOTHING = Parsed(np.empty(0, np.int64), [])


def without_bad_rows(
    attempt: Callable[[Any], Sequence[Any]], records: Numbers, known: Mapping[int, str] = {}
) -> Parsed:
    """Repeats `attempt(positions)` without the rows that it rejects. `known` is keyed by record."""
    problems, is_good = dict(known), np.ones(len(records), bool)
    columns: Sequence[Any] = []
    while is_good.any() and not columns:
        try:
            columns = attempt(slice(None) if is_good.all() else is_good.nonzero()[0])
        except BadRows as error:
            bad = is_good.nonzero()[0][list(error.problems)]
            problems.update(zip(records[bad].tolist(), error.problems.values()))
            is_good[bad] = False
    good, bad_records = records[is_good], sorted(problems)
    places = good.searchsorted(bad_records).tolist()
    return Parsed(good, columns, [(at, n, problems[n]) for at, n in zip(places, bad_records)])


def converting_each(
    array: Any, convert: Callable[[Any], Any], describe: Callable[[Any], str]
) -> Any:
    """Returns `convert(array)`. If that fails, finds the bad values by bisection and raises."""
    refusals = (pa.ArrowInvalid, pa.ArrowNotImplementedError)
    try:
        return convert(array)
    except refusals:
        parts, problems = [(0, array)], {}
    while parts:
        first, part = parts.pop()
        try:
            convert(part)
        except refusals:
            if (half := len(part) // 2) > 0:
                parts += [(first + half, part[half:]), (first, part[:half])]
            else:
                problems[first] = describe(part[0] if len(part) else None)
    raise BadRows(problems)
