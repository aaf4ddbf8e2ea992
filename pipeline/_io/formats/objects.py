"""Fields that no one array can hold, so that each row is a Python object."""

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .arrays import (
    Field,
    is_list,
    is_text,
    items_of,
    leaf_of,
    numbers_of,
    plain,
    strings_of,
)
from .bad_rows import BadRows, Numbers


def _object_array(items: Sequence[Any]) -> NDArray[Any]:
    return np.fromiter(items, object, len(items))


class RaggedArrays:
    """Makes each row an `object` array of arrays, for lists of unequal length inside lists."""

    def __init__(self, array: Any, field: Field) -> None:
        #: For each level of lists, from the outside: where each list starts, and the last ends.
        self._levels: list[Numbers] = []
        array, depth = plain(array), 1
        while is_list(array.type) or depth < len(field.path):
            if is_list(array.type):
                array, lengths = items_of(array, [], field.name)
                self._levels.append(np.append(0, lengths.cumsum()))
            else:
                array = pc.struct_field(array, [array.type.get_field_index(field.path[depth])])
                depth += 1
            array = plain(array)
        try:
            self._values = self._converted(array, field)
        except BadRows as error:
            rows = list(error.problems)
            for starts in reversed(self._levels):
                rows = (starts.searchsorted(rows, "right") - 1).tolist()
            raise BadRows(dict(zip(rows, error.problems.values()))) from None

    @staticmethod
    def _converted(array: Any, field: Field) -> NDArray[Any]:
        if not field.dtype.hasobject:
            return numbers_of(array, field)
        text, offsets = strings_of(array, field)
        return _object_array([text[a:b].tobytes() for a, b in pairwise(offsets.tolist())])

    def __getitem__(self, number: int, level: int = 0) -> Any:
        start, end = self._levels[level][number : number + 2].tolist()
        if level == len(self._levels) - 1:
            return self._values[start:end].copy()
        return _object_array([self.__getitem__(each, level + 1) for each in range(start, end)])

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._levels[0]) - 1))


class PythonValues:
    """Makes each row lists, dicts and `str`, anew each time. Text is taken for JSON."""

    def __init__(self, array: Any, field: Field) -> None:
        self._array, problems = leaf_of(array, field, []), {}
        self._is_json = is_text(self._array.type)
        for row in range(len(self._array) if self._is_json else 0):
            try:
                self[row]
            except (ValueError, RecursionError):
                problems[row] = f"{field.name!r} is text that is not JSON; give its dtype as str"
        if problems:
            raise BadRows(problems)

    def __getitem__(self, row: int) -> Any:
        value = self._array[row].as_py()
        return [] if value is None else json.loads(value) if self._is_json else value

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self._array)))
