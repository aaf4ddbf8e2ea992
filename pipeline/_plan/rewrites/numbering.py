"""`enumerate`, and the padded shard that is built on it."""

from functools import partial
from typing import Any

import numpy as np

from ..._base.stored_names import stored_as
from ..._types.spec import tuple_of
from ..analysis.typed import cardinality_of
from ..logical.combine import Enumerate, ZipValidity
from ..logical.maps import Map
from ..logical.node import INFINITE, Node
from ..logical.random_access import Range
from ..logical.subsets import Shard


def _counter(start: int = 0) -> Node:
    return Range(start, 1, INFINITE, np.dtype(np.int64))


def enumerated(source: Node, start: int = 0) -> Node:
    return Enumerate(tuple_of(2), [_counter(start), source])


@stored_as("_is_own_row")
def _is_own_row(count: int, index: int, rows: int, group: Any) -> Any:
    return group * count + index < rows


@stored_as("_with_validity")
def _with_validity(count: int, index: int, pair: Any) -> Any:
    return pair[1], pair[0] % count == index


def padded_shard(source: Node, count: int, index: int) -> Node:
    rows = cardinality_of(source)
    if rows < 0:
        numbered = Shard(enumerated(source), count, index, "pad")
        return Map(numbered, partial(_with_validity, count, index), part_of="valid")
    # Numbering the rows would come between the shard and the maps that it can go before.
    valid = Map(_counter(), partial(_is_own_row, count, index, rows), part_of="valid")
    return ZipValidity(tuple_of(2), [Shard(source, count, index, "pad"), valid])
