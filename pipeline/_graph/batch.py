from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._errors import ShapeError
from .._plan.piece import Piece
from .._plan.planner import Planner
from .._runtime import batch, leaves
from .._runtime.structure import Structure, flatten
from .._spec import Spec
from .node import Node, Unary

Describe = Callable[[int], str]


def leaves_as_in(structure: Structure, element: Any) -> list[Any] | None:
    """None if its structure is another. The order of a dict's keys does not count."""
    own, found = flatten(element)
    if own == structure:
        return found
    by_path = dict(zip(own.paths(), found))
    wanted = structure.paths()
    return [by_path[path] for path in wanted] if by_path.keys() == set(wanted) else None


def _as_array(leaf: Any) -> Any:
    array = leaves.as_array(leaf)
    if array is None and (hasattr(leaf, "__array__") or hasattr(leaf, "__array_interface__")):
        return np.asarray(leaf)
    return array


def _stack_leaf(column: Sequence[Any], path: str, describe: Describe) -> Any:
    arrays = list(map(_as_array, column))
    if any(array is None for array in arrays):
        return leaves.object_array(list(column), (len(column),))
    first = arrays[0]
    for row, array in enumerate(arrays):
        if array.shape != first.shape:
            raise ShapeError(
                f"cannot batch element{path}: it has shape {first.shape} in {describe(0)}, "
                f"but {array.shape} in {describe(row)}"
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


class Batch(Unary):
    def __init__(self, source: Node, size: int, drop_remainder: bool) -> None:
        super().__init__(source)
        self.size, self.drop_remainder = size, drop_remainder

    def describe(self) -> str:
        return f"batch({self.size}{', drop_remainder=True' if self.drop_remainder else ''})"

    def cardinality(self) -> int:
        rows = self.source.cardinality()
        if rows < 0:
            return rows
        return rows // self.size if self.drop_remainder else -(-rows // self.size)

    def batched(self, spec: Spec) -> Spec:
        return spec.with_axis(self.size if self.drop_remainder else None)

    def spec(self) -> Spec:
        return self.batched(self.source.spec())

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, mode = plan.finish_for_batches(piece, self.size)
        plan.line(self.label)
        batches = batch.Batch(plan.run, self.label, rows, self.size, self.drop_remainder, stack)
        known = piece.spec is not None and piece.spec.has_ranks
        return Piece(batches, self.batched(piece.spec) if piece.spec and known else None, mode)
