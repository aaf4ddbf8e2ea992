"""Batching and unbatching in Python, for rows that native code rejects, and its error messages."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._base.errors import ShapeError
from .._runtime.core import leaves
from .._runtime.core.export import pooled_bytes
from .._runtime.core.structure import Structure, flatten

Describe = Callable[[int], str]
_ABOUT_LISTS = (
    "; a returned list of NumPy values is a tuple, so for one array return np.array of it"
)


class Collated(list[Any]):
    """A batch of lists of tensors, transposed: one batch for each index of the lists."""


def leaves_as_in(structure: Structure, element: Any) -> list[Any] | None:
    """Flattens `element` in the order of `structure`. Returns None if the structures differ."""
    own, found = flatten(element)
    if own == structure:
        return found
    by_path = dict(zip(own.paths(), found))
    wanted = structure.paths()
    return [by_path[path] for path in wanted] if by_path.keys() == set(wanted) else None


def as_array(leaf: Any) -> Any:
    array = leaves.as_array(leaf)
    if array is None and leaves.has_array_protocol(leaf):
        return np.asarray(leaf)
    return array


def array_over(tensor: Any) -> Any:
    """Returns a NumPy view of the tensor, with int16 for bfloat16, or None if it has none."""
    torch = sys.modules["torch"]
    if not tensor.is_cpu or tensor.requires_grad or tensor.layout != torch.strided:
        return None
    try:
        return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()
    except (RuntimeError, TypeError):
        return None


def _check_shapes(shapes: Sequence[Any], path: str, describe: Describe) -> None:
    for row, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ShapeError(
                f"cannot batch element{path}: it has shape {tuple(shapes[0])} in {describe(0)}, "
                f"but {tuple(shape)} in {describe(row)}; resize it, or use padded_batch"
            )


def _stack_tensors(tensors: Sequence[Any]) -> Any:
    """Stacks with NumPy, since `torch.stack` would start OpenMP threads beside the trainer's."""
    arrays = list(map(array_over, tensors))
    if any(array is None for array in arrays) or len({each.dtype for each in tensors}) > 1:
        return sys.modules["torch"].stack(list(tensors))
    first = arrays[0]
    stacked = pooled_bytes(len(arrays) * first.nbytes).view(first.dtype)
    batch = np.stack(arrays, out=stacked.reshape(len(arrays), *first.shape))
    return sys.modules["torch"].from_numpy(batch).view(tensors[0].dtype)


def _holds_tensors(leaf: Any) -> bool:
    while isinstance(leaf, list | tuple) and leaf:
        leaf = leaf[0]
    return leaves.is_tensor(leaf)


def _collate(lists: Sequence[list[Any]], describe: Describe) -> list[Any] | None:
    """Batches lists item by item, like a DataLoader. Returns None if lengths or shapes differ."""
    if len(set(map(len, lists))) > 1:
        return None
    try:
        return Collated(stack(items, describe) for items in zip(*lists))
    except ShapeError:
        return None


def _stack_leaf(column: Sequence[Any], path: str, describe: Describe) -> Any:
    if all(map(leaves.is_tensor, column)):
        _check_shapes([tensor.shape for tensor in column], path, describe)
        return _stack_tensors(column)
    are_lists = all(isinstance(leaf, list) and _holds_tensors(leaf) for leaf in column)
    if are_lists and (collated := _collate(column, describe)) is not None:
        return collated
    arrays = list(map(as_array, column))
    if any(array is None for array in arrays):
        return leaves.object_array(list(column), (len(column),))
    first = arrays[0]
    _check_shapes([array.shape for array in arrays], path, describe)
    for row, array in enumerate(arrays):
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
                + _ABOUT_LISTS
                * (structure.container is tuple)
            )
    return structure, list(zip(*rows))


def stack(elements: Sequence[Any], describe: Describe) -> Any:
    """Batches rows that differ in dtype or hold Python objects. Raises if their shapes differ."""
    structure, columns = columns_of(elements, describe)
    return structure.pack(
        _stack_leaf(column, path, describe) for column, path in zip(columns, structure.paths())
    )


def without_tensor(leaf: Any) -> Any:
    """Returns a tensor as an array if NumPy has its dtype, and any other leaf unchanged."""
    has_array = leaves.is_tensor(leaf) and "bfloat16" not in str(leaf.dtype)
    return leaf if not has_array or (array := array_over(leaf)) is None else array


def stacking_arrays(stack: Callable[..., Any]) -> Callable[..., Any]:
    def stack_as_arrays(*arguments: Any) -> Any:
        structure, found = flatten(stack(*arguments))
        return structure.pack(map(without_tensor, found))

    return stack_as_arrays


def _stack_or_keep_apart(column: Sequence[Any], ragged: bool, path: str, describe: Describe) -> Any:
    return (
        leaves.object_array(list(column), (len(column),))
        if ragged
        else _stack_leaf(column, path, describe)
    )


def _has_axes(leaf: Any) -> bool:
    if leaves.is_tensor(leaf):
        return bool(leaf.ndim)
    return _holds_tensors(leaf) or bool(np.ndim(as_array(leaf)))


def stack_ragged(ragged: Sequence[bool] | None, elements: Sequence[Any], describe: Describe) -> Any:
    """Batches rows, leaving the `ragged` leaves unstacked; by default, every leaf with an axis."""
    structure, columns = columns_of(elements, describe)
    varying = ragged or [_has_axes(column[0]) for column in columns]
    return structure.pack(
        _stack_or_keep_apart(*leaf, describe) for leaf in zip(columns, varying, structure.paths())
    )


def split(element: Any) -> list[Any]:
    structure, found = flatten(element)
    if not found:
        raise ShapeError("cannot unbatch an element with no arrays")
    found = [list(map(list, split(tuple(x)))) if type(x) is Collated else x for x in found]
    for leaf, path in zip(found, structure.paths()):
        if not isinstance(leaf, list) and not getattr(leaf, "ndim", 0):
            raise ShapeError(f"cannot unbatch element{path}, which has no first axis")
        if len(leaf) != len(found[0]):
            raise ShapeError(
                f"cannot unbatch element{path}: it has {len(leaf)} rows, not {len(found[0])}"
            )
    return [structure.pack(row) for row in zip(*found)]
