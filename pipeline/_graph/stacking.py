"""Stacking and splitting in Python: for rows that native code cannot do, and to word its errors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._errors import ShapeError
from .._runtime import leaves
from .._runtime.structure import Structure, flatten

Describe = Callable[[int], str]


def leaves_as_in(structure: Structure, element: Any) -> list[Any] | None:
    """None if its structure is another. The order of a dict's keys does not count."""
    own, found = flatten(element)
    if own == structure:
        return found
    by_path = dict(zip(own.paths(), found))
    wanted = structure.paths()
    return [by_path[path] for path in wanted] if by_path.keys() == set(wanted) else None


def as_array(leaf: Any) -> Any:
    array = leaves.as_array(leaf)
    if array is None and (hasattr(leaf, "__array__") or hasattr(leaf, "__array_interface__")):
        return np.asarray(leaf)
    return array


def _stack_leaf(column: Sequence[Any], path: str, describe: Describe) -> Any:
    arrays = list(map(as_array, column))
    if any(array is None for array in arrays):
        return leaves.object_array(list(column), (len(column),))
    first = arrays[0]
    for row, array in enumerate(arrays):
        if array.shape != first.shape:
            raise ShapeError(
                f"cannot batch element{path}: it has shape {first.shape} in {describe(0)}, "
                f"but {array.shape} in {describe(row)}; resize it, or use padded_batch"
            )
        if array.dtype.hasobject != first.dtype.hasobject:
            raise ShapeError(
                f"cannot batch element{path}: it is {first.dtype} in {describe(0)}, "
                f"but {array.dtype} in {describe(row)}"
            )
    return np.stack(arrays)


def columns_of(elements: Sequence[Any], describe: Describe) -> tuple[Structure, list[Any]]:
    structure = flatten(elements[0])[0]
    rows = [leaves_as_in(structure, element) for element in elements]
    for row, found in enumerate(rows):
        if found is None:
            raise ShapeError(
                f"cannot batch {structure} from {describe(0)} "
                f"with {flatten(elements[row])[0]} from {describe(row)}"
            )
    return structure, list(zip(*rows))


def stack(elements: Sequence[Any], describe: Describe) -> Any:
    """For rows that differ in dtype or hold Python objects; and the words for those that clash."""
    structure, columns = columns_of(elements, describe)
    return structure.pack(
        _stack_leaf(column, path, describe) for column, path in zip(columns, structure.paths())
    )


def _stack_or_keep_apart(column: Sequence[Any], ragged: bool, path: str, describe: Describe) -> Any:
    return (
        leaves.object_array(list(column), (len(column),))
        if ragged
        else _stack_leaf(column, path, describe)
    )


def stack_ragged(ragged: Sequence[bool] | None, elements: Sequence[Any], describe: Describe) -> Any:
    """Without `ragged`, which says so for each leaf, every leaf that is an array may vary."""
    structure, columns = columns_of(elements, describe)
    varying = ragged or [bool(np.ndim(as_array(column[0]))) for column in columns]
    return structure.pack(
        _stack_or_keep_apart(*leaf, describe) for leaf in zip(columns, varying, structure.paths())
    )


def split(element: Any) -> list[Any]:
    structure, found = flatten(element)
    if not found:
        raise ShapeError("cannot unbatch an element with no arrays")
    for leaf, path in zip(found, structure.paths()):
        if not isinstance(leaf, list) and not getattr(leaf, "ndim", 0):
            raise ShapeError(f"cannot unbatch element{path}, which has no first axis")
        if len(leaf) != len(found[0]):
            raise ShapeError(
                f"cannot unbatch element{path}: it has {len(leaf)} rows, not {len(found[0])}"
            )
    return [structure.pack(row) for row in zip(*found)]
