"""The rows that a stage holds, as plain data. They are stored by column, to stay near their size.

It is part of the state format, which docs/formats.md describes.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._base.errors import DataError
from .._base.secrets import redacted
from .._runtime.core.iterator_state import Block, IteratorState
from .._runtime.core.structure import flatten
from .._types import plain_data

#: As IteratorState describes it.
Row = tuple[Any, bool, int, str | None, int]
#: Whether a string must stay out of the state.
IsSecret = Callable[[bytes], bool]


def _encode_column(blocks: Sequence[Block], leaf: int, is_secret: IsSecret) -> Any:
    shapes, pieces, dtype = [], [], blocks[0].layout.dtypes[leaf]
    for block in blocks:
        own_shapes, own_pieces = block.columns[leaf]
        if own_pieces is None or (dtype.hasobject and any(map(is_secret, own_pieces))):
            raise plain_data.NotPlain
        shapes.append(own_shapes)
        pieces += own_pieces
    return plain_data.encode_column(dtype, np.concatenate(shapes), pieces)


def _encode_group(blocks: Sequence[Block], is_secret: IsSecret) -> Any:
    first = blocks[0]
    if first.error is None:
        columns = (_encode_column(blocks, leaf, is_secret) for leaf in range(len(first.columns)))
        return {"columns": plain_data.encode_nested(first.layout.structure, columns)}
    if type(first.error) is not DataError:
        raise plain_data.NotPlain
    return {"error": str(first.error)}


def encode_rows(state: IteratorState, is_secret: IsSecret) -> dict[str, Any] | None:
    if not (blocks := state.held):
        return None
    groups: dict[object, tuple[int, list[Block]]] = {}
    numbers = []
    for block in blocks:
        ranks = tuple(shapes.shape[1] for shapes, _ in block.columns)
        key = (block.layout, ranks) if block.error is None else id(block)
        number, members = groups.setdefault(key, (len(groups), []))
        members.append(block)
        numbers.append(number)
    ids, origins, records = np.concatenate([block.tags for block in blocks]).T
    origins, places = np.unique(origins, return_inverse=True)
    names = [state.source_name_of(origin) for origin in origins.tolist()]
    group_of_rows = np.repeat(numbers, [len(block.tags) for block in blocks])
    counts = {"id": ids, "place": places, "record": records, "group": group_of_rows}
    return {
        "groups": [_encode_group(members, is_secret) for _, members in groups.values()],
        "places": [name and redacted(name) for name in names],
    } | {name: plain_data.encode_counts(values) for name, values in counts.items()}


def _decode_group(group: Any, rows: int) -> Iterator[tuple[Any, bool]]:
    if "error" in group:
        yield DataError(group["error"]), True
        return
    nested = plain_data.decode_nested(
        group["columns"], partial(plain_data.decode_column, rows=rows)
    )
    structure, columns = flatten(nested)
    for row in range(rows):
        yield structure.pack([column[row] for column in columns]), False


def decode_rows(held: Any) -> Iterator[Row]:
    fields = [plain_data.decode_array(held[name]) for name in ("group", "id", "place", "record")]
    groups = list(map(_decode_group, held["groups"], np.bincount(fields[0]).tolist()))
    for group, row_id, place, record in zip(*(field.tolist() for field in fields)):
        yield (*next(groups[group]), row_id, held["places"][place], record)


def decode_row(row: Any) -> Row:
    """Up to version 2, each row was stored by itself."""
    is_error = "error" in row
    if is_error:
        value = DataError(row["error"])
    else:
        value = plain_data.decode_nested(row["value"], plain_data.decode_array)
    return value, is_error, int(row["id"], 16), row["place"], row["record"]
