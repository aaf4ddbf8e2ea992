"""Sets a block's bad rows apart, so that each costs only itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Numbers = NDArray[np.int64]


class Unfit(Exception):
    def __init__(self, problems: Mapping[int, str]) -> None:
        """What is wrong at each of some positions, among those that were tried."""
        super().__init__(next(iter(problems.values())))
        self.problems = problems


class Parsed(NamedTuple):
    """As the runtime takes it."""

    #: The good rows' numbers in their file, and a Column for each leaf.
    records: Numbers
    columns: Sequence[Any]
    #: In order, for each bad row: how many good ones come before it, its number, and its problem.
    problems: Sequence[tuple[int, int, str]] = ()


NOTHING = Parsed(np.empty(0, np.int64), [])


def sifted(
    attempt: Callable[[Any], Sequence[Any]], records: Numbers, known: Mapping[int, str] = {}
) -> Parsed:
    """`attempt(positions)` is repeated without the rows that it refuses. `known` are by record."""
    problems, is_good = dict(known), np.ones(len(records), bool)
    columns: Sequence[Any] = []
    while is_good.any() and not columns:
        try:
            columns = attempt(slice(None) if is_good.all() else is_good.nonzero()[0])
        except Unfit as unfit:
            bad = is_good.nonzero()[0][list(unfit.problems)]
            problems.update(zip(records[bad].tolist(), unfit.problems.values()))
            is_good[bad] = False
    good, bad_records = records[is_good], sorted(problems)
    places = good.searchsorted(bad_records).tolist()
    return Parsed(good, columns, [(at, n, problems[n]) for at, n in zip(places, bad_records)])


def converting_each(
    array: Any, convert: Callable[[Any], Any], describe: Callable[[Any], str]
) -> Any:
    """`convert(array)`; or Unfit, for the values that it refuses, which are found by halving."""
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
    raise Unfit(problems)
