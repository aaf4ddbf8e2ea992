"""A position as plain data: to and from an IteratorState, or worked out from a count of steps.

It is part of the state format, which docs/formats.md describes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._plan.analysis.typed import TypedNode, typed
from .._plan.logical.batch import Batch
from .._plan.logical.distributed import Distributed
from .._plan.logical.maps import Map
from .._plan.logical.node import INFINITE, UNKNOWN, Node, Unary
from .._plan.logical.readers import FileShard
from .._plan.logical.repeat import Repeat
from .._plan.logical.subsets import Shard, Skip, Take
from .._runtime.core.iterator_state import IteratorState
from .._runtime.core.run import Run
from .._types.plain_data import NotPlain
from .held_rows import IsSecret, decode_row, decode_rows, encode_rows

Mark = dict[str, Any]
#: A node that finds the end of its data by itself, and its mark after a number of rows.
Lazy = tuple[Node, Callable[[int], Mark]]


def encode_position(
    state: IteratorState, is_secret: IsSecret = lambda text: False
) -> dict[str, Any]:
    if state.position is None:
        return {"skip": state.skip}
    try:
        held = encode_rows(state, is_secret)
    except NotPlain:
        return {"skip": state.position + state.skip}  # slower to restore, but exact
    inputs = [encode_position(inner, is_secret) for inner in state.inputs]
    parts = {"numbers": state.numbers, "inputs": inputs, "held": held}
    return {"skip": state.skip, "at": state.position} | {k: v for k, v in parts.items() if v}


def decode_position(data: Mapping[str, Any], run: Run) -> IteratorState:
    inputs = [decode_position(item, run) for item in data.get("inputs", ())]
    rows = decode_rows(data["held"]) if "held" in data else map(decode_row, data.get("rows", ()))
    return IteratorState(
        run, data["skip"], data.get("at"), data.get("numbers", ()), inputs, list(rows)
    )


def rows_before(position: Mapping[str, Any]) -> int:
    return int(position.get("at", 0) + position["skip"])


def holds_rows(position: Mapping[str, Any]) -> bool:
    is_holding = "held" in position or "rows" in position
    return is_holding or any(map(holds_rows, position.get("inputs", ())))


def _rows_read(node: Unary, given: int) -> int | None:
    if isinstance(node, Batch):
        return given * node.size
    if isinstance(node, Shard):
        return given * node.count
    if isinstance(node, Skip):
        return given + node.count
    return given if isinstance(node, Take | Repeat) else None


def _position_after(member: TypedNode, given: int, lazy: Lazy | None) -> dict[str, Any]:
    node = member.node
    if lazy is not None and node is lazy[0]:
        return lazy[1](given)
    if not given or member.saves_only_a_count or not isinstance(node, Unary):
        return {"skip": given}
    (source,) = member.inputs
    if isinstance(node, Map | FileShard) or node.signature() is None:
        return _position_after(source, given, lazy)
    if isinstance(node, Distributed) and node.parts.is_even:
        return {"skip": 0, "at": given, "numbers": [given * node.parts.unit]}
    length, read = source.cardinality, _rows_read(node, given)
    if length == UNKNOWN and lazy is not None and not isinstance(node, Repeat):
        length = INFINITE
    if read is None or length in (UNKNOWN, 0):
        return {"skip": given}
    position: dict[str, Any] = {"skip": 0, "at": given}
    if isinstance(node, Repeat):
        repetition = 0 if length == INFINITE else (given - 1) // length
        position["numbers"], read = [repetition], given - repetition * length
    read = read if length == INFINITE else min(read, length)
    return position | {"inputs": [_position_after(source, read, lazy)]}


def position_after(root: Node, given: int, lazy: Lazy | None = None) -> dict[str, Any]:
    """The position after `given` elements, none an error. Known lengths save replaying them."""
    return _position_after(typed(root), given, lazy)


def _has_own_mark(signature: str) -> bool:
    return signature != "map"


def mark_before(position: Mark, later: Sequence[str]) -> Mark | None:
    """The mark of the stage before those whose signatures are `later`. None if there is none."""
    for _ in filter(_has_own_mark, later):
        if not position.get("inputs"):
            return None
        position = position["inputs"][0]
    return position


def with_mark_before(position: Mark, later: Sequence[str], mark: Mark) -> Mark:
    """Replaces what `mark_before` finds."""
    own = list(filter(_has_own_mark, later))
    if not own:
        return mark | ({"files": position["files"]} if "files" in position else {})
    return position | {"inputs": [with_mark_before(position["inputs"][0], own[1:], mark)]}
