"""One leaf of an in-memory source."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._compiler import ir
from ..._compiler.frontend.tracer import Kind, Tracer, wrap
from ..._runtime.core.writer import Constant
from ..._types.spec import common_shape


class Column:
    """Rows of one shape, along the first axis of an array that is borrowed."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self._constant = Constant(array)

    def __len__(self) -> int:
        return len(self.array)

    def arrays(self) -> list[NDArray[Any]]:
        return [self.array]

    def whole(self, index: Any) -> Any:
        """The array, in the form that `index` can be applied to."""
        return (
            wrap(ir.constant(self._constant), Kind.ARRAY)
            if isinstance(index, Tracer)
            else self.array
        )

    def row(self, index: Any) -> Any:
        return self.whole(index)[index]


class RaggedColumn(Column):
    """Rows of one rank and dtype, copied end to end."""

    def __init__(self, rows: Sequence[NDArray[Any]]) -> None:
        shared = common_shape(row.shape for row in rows)
        self._shape = shared if None in shared[1:] else None
        pieces = rows if self._shape is None else [row.ravel() for row in rows]
        super().__init__(np.concatenate(pieces))
        # One array, so that a row's start and end share a line of the cache.
        bounds = np.cumsum([0, *map(len, pieces)])
        self._starts, self._ends = Column(bounds[:-1]), Column(bounds[1:])
        self._sizes = Column(np.array([row.shape for row in rows] if self._shape else []))

    def __len__(self) -> int:
        return len(self._ends)

    def arrays(self) -> list[NDArray[Any]]:
        return [self.array, self._ends.array, self._sizes.array]

    def row(self, index: Any) -> Any:
        values = self.whole(index)[self._starts.row(index) : self._ends.row(index)]
        if self._shape is None:
            return values
        sizes = self._sizes.row(index)
        return values.reshape([sizes[i] if s is None else s for i, s in enumerate(self._shape)])
