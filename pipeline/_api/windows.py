"""Windows and groups as the datasets that users' functions receive.

Where rows have fixed shapes, a window travels as one stacked row, and the dataset over it is
made inside the traced function. Otherwise Python makes a dataset for each.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._base.errors import ShapeError
from .._base.stored_names import stored_as
from .._compiler.frontend.state import traceable
from .._compiler.frontend.trace import arguments_of
from .._plan.analysis.typed import typed
from .._plan.logical import groups, maps
from .._plan.logical.indexable import Indexable
from .._plan.logical.node import Node, name_of
from .._runtime.core.structure import flatten
from .._types import stacking
from .._types.spec import Spec
from . import derived, sources
from .wrapping import dataset_of


def _dataset_of_rows(rows: Sequence[Any]) -> Any:
    try:
        return _slices_of(stacking.stack(rows, str))
    except (ShapeError, ValueError):
        return dataset_of(Indexable(list(rows), None, None))


def box_window(rows: Sequence[Any]) -> Any:
    structure, columns = stacking.columns_of(rows, lambda row: f"element {row} of the window")
    return structure.pack(map(_dataset_of_rows, columns))


def _box_group(rows: Sequence[Any]) -> Any:
    return rows[0][0], _dataset_of_rows([row[-1] for row in rows])


@traceable
def _slices_of_each(stacked: Any) -> Any:
    structure, arrays = flatten(stacked)
    return structure.pack(map(_slices_of, arrays))


@traceable
def _slices_of(stacked: Any) -> Any:
    return dataset_of(sources.slices("from_tensor_slices", stacked, one_element=False))


@stored_as("over_stacked_window")
def over_stacked_window(function: Callable[..., Any], whole: bool, *stacked: Any) -> Any:
    return function(*arguments_of(_slices_of_each(stacked if whole else stacked[0])))


@stored_as("over_stacked_group")
def over_stacked_group(
    function: Callable[..., Any], keys: Any, sizes: Any, _: Any, rows: Any
) -> Any:
    return function(keys[0], _slices_of(rows))


def _has_fixed_shapes(spec: Spec | None) -> bool:
    return spec is not None and not any(spec.varying_leaves())


def expanding(
    source: Node,
    function: Callable[..., Any],
    cycle: int,
    block: int,
    calls: int | None,
    method: str,
) -> Node:
    """`interleave` or `flat_map`. Windows of fixed shapes reach the function as stacked rows."""
    label = f"{method}({name_of(function)})"
    if isinstance(source, groups.Window) and _has_fixed_shapes(spec := typed(source.source).spec):
        whole = spec is not None and source.element_in(spec).structure.container is tuple
        source, function = source.stacked(), partial(over_stacked_window, function, whole)
    return maps.Interleave(source, function, cycle, block, calls, label)


def grouped(
    source: Node,
    key_of: Callable[..., Any],
    size_of: Callable[..., Any],
    reduce: Callable[..., Any],
) -> Node:
    with_group = partial(derived.with_group, key_of, size_of)
    keyed = maps.Map(source, with_group, part_of=f"key of {name_of(key_of)}")
    stacked = _has_fixed_shapes(typed(source).spec)
    gathered = groups.Group(keyed, None if stacked else _box_group)
    function = partial(over_stacked_group, reduce) if stacked else reduce
    return maps.Interleave(gathered, function, 1, 1, None, f"reduce({name_of(reduce)})")
