"""Windows and groups as the datasets that users' functions receive.

Where rows have fixed shapes, a window travels as one stacked row, and the dataset over it is
made inside the traced function. Otherwise Python makes a dataset for each.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from . import dataset as api
from ._errors import ShapeError
from ._graph import stacking
from ._runtime.structure import flatten
from ._trace.state import traceable
from ._trace.trace import arguments_of


def _dataset_of(rows: Sequence[Any]) -> Any:
    try:
        return api.Dataset.from_tensor_slices(stacking.stack(rows, str))
    except (ShapeError, ValueError):
        return api.Dataset.from_indexable(list(rows))


def box_window(rows: Sequence[Any]) -> Any:
    structure, columns = stacking.columns_of(rows, lambda row: f"element {row} of the window")
    return structure.pack(map(_dataset_of, columns))


def box_group(rows: Sequence[Any]) -> Any:
    return rows[0][0], _dataset_of([row[-1] for row in rows])


@traceable
def _slices_of_each(stacked: Any) -> Any:
    structure, arrays = flatten(stacked)
    return structure.pack(map(api.Dataset.from_tensor_slices, arrays))


@traceable
def _slices_of(stacked: Any) -> Any:
    return api.Dataset.from_tensor_slices(stacked)


def over_stacked_window(function: Callable[..., Any], whole: bool, *stacked: Any) -> Any:
    return function(*arguments_of(_slices_of_each(stacked if whole else stacked[0])))


def over_stacked_group(
    function: Callable[..., Any], keys: Any, sizes: Any, _: Any, rows: Any
) -> Any:
    return function(keys[0], _slices_of(rows))
