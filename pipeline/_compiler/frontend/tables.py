"""Admits a long list of plain rows, such as `(path, label)`, without a step for each row."""

from itertools import chain
from typing import Any

import numpy as np

from .control.containers import CapturedDict, CapturedList
from .guards import MutableRows

_ATOMS = {bool, int, float, str, bytes, type(None), np.int32, np.int64, np.float32, np.float64}
#: Guards keep a reference to each value of a list or dict.
_MOST_MUTABLE_VALUES = 1 << 24


def _are_atoms(values: Any) -> bool:
    return set(map(type, values)) <= _ATOMS


def captured_table(rows: list[Any]) -> tuple[CapturedList, list[Any]] | None:
    """The stand-in, and the containers to guard. None unless all the rows are flat and alike."""
    if (kinds := set(map(type, rows))) <= _ATOMS:
        return CapturedList(rows), [rows]
    if kinds == {tuple} and _are_atoms(chain.from_iterable(rows)):
        return CapturedList(rows), [rows]
    if kinds not in ({list}, {dict}) or sum(map(len, rows)) > _MOST_MUTABLE_VALUES:
        return None
    if not _are_atoms((mutable := MutableRows(rows)).values()):
        return None
    return CapturedList(map(CapturedList if kinds == {list} else CapturedDict, rows)), [mutable]
