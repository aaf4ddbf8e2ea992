"""An iterator's position as plain data. docs/formats.md describes it."""

import base64
import json
import sys
import zlib
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._errors import DataError
from ._runtime import leaves
from ._runtime.marks import Mark
from ._runtime.run import Run
from ._runtime.structure import flatten

FORMAT = "pipeline-iterator"
VERSION = 1


class State(NamedTuple):
    graph: list[str]
    seeds: list[list[int]]
    #: None once the pass has ended.
    position: dict[str, Any] | None


class _NotPlain(Exception):
    """A buffered row holds something that plain data cannot."""


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _namedtuple(module: str, name: str, fields: list[str]) -> Any:
    """Looks only at what is already imported, so that a state never causes code to run."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = vars(found).get(part) if hasattr(found, "__dict__") else None
    is_tuple = isinstance(found, type) and issubclass(found, tuple)
    return found if is_tuple and list(getattr(found, "_fields", ())) == fields else None


def _encode_value(value: Any) -> Any:
    container = flatten(value)[0].container
    if value is None:
        return None
    if container is tuple:
        return {"tuple": list(map(_encode_value, value))}
    if container in (dict, OrderedDict):
        if not all(type(key) in (str, int) for key in value):
            raise _NotPlain
        pairs = [[key, _encode_value(item)] for key, item in value.items()]
        return {"dict" if container is dict else "ordered": pairs}
    if container is not None:
        name: list[Any] = [container.__module__, container.__qualname__, list(container._fields)]
        if _namedtuple(*name) is not container:
            raise _NotPlain
        return {"named": name, "tuple": list(map(_encode_value, value))}
    array = leaves.as_array(value)
    if array is None or np.dtype(array.dtype.str) != array.dtype:
        raise _NotPlain
    if array.dtype.hasobject:
        return {"shape": list(array.shape), "strings": list(map(_text, array.flat))}
    return {"shape": list(array.shape), "dtype": array.dtype.str, "data": _text(array.tobytes())}


def _decode_value(data: Any) -> Any:
    if data is None:
        return None
    if "tuple" in data:
        container = _namedtuple(*data["named"]) if "named" in data else tuple
        if container is None:
            raise ValueError(
                f"the state holds a {'.'.join(data['named'][:2])}, which is not defined"
            )
        return tuple.__new__(container, map(_decode_value, data["tuple"]))
    if "shape" not in data:
        container = dict if "dict" in data else OrderedDict
        return container((key, _decode_value(item)) for key, item in next(iter(data.values())))
    if "strings" in data:
        return leaves.object_array(list(map(base64.b64decode, data["strings"])), data["shape"])
    return np.frombuffer(base64.b64decode(data["data"]), data["dtype"]).reshape(data["shape"])


def _encode_row(value: Any, is_error: bool, row_id: int, place: str | None, record: int) -> Any:
    row = {"id": f"{row_id:x}", "place": place, "record": record}
    if is_error and type(value) is not DataError:
        raise _NotPlain
    return row | ({"error": str(value)} if is_error else {"value": _encode_value(value)})


def _decode_row(row: Any) -> tuple[Any, bool, int, str | None, int]:
    value = DataError(row["error"]) if "error" in row else _decode_value(row["value"])
    return value, "error" in row, int(row["id"], 16), row["place"], row["record"]


def encode_mark(mark: Mark) -> dict[str, Any]:
    if mark.position is None:
        return {"skip": mark.skip}
    try:
        rows = [_encode_row(*row) for row in mark.rows]
    except _NotPlain:
        return {"skip": mark.position + mark.skip}  # slower to restore, but exact
    inputs = list(map(encode_mark, mark.inputs))
    parts = {"numbers": mark.numbers, "inputs": inputs, "rows": rows}
    return {"skip": mark.skip, "at": mark.position} | {k: v for k, v in parts.items() if v}


def decode_mark(data: Mapping[str, Any], run: Run) -> Mark:
    inputs = [decode_mark(item, run) for item in data.get("inputs", ())]
    rows = list(map(_decode_row, data.get("rows", ())))
    return Mark(run, data["skip"], data.get("at"), data.get("numbers", ()), inputs, rows)


def _canonical(state: State) -> str:
    return json.dumps(state, sort_keys=True, separators=(",", ":"))


def to_dict(state: State) -> dict[str, Any]:
    text = _canonical(state)
    fields = dict(zip(State._fields, json.loads(text)))
    return {"format": FORMAT, "version": VERSION, **fields, "crc32": zlib.crc32(text.encode())}


def _first_difference(saved: list[str], graph: list[str]) -> str:
    pairs = zip([*saved, "nothing"], [*graph, "nothing"])
    stage, (then, now) = next((i, pair) for i, pair in enumerate(pairs, 1) if pair[0] != pair[1])
    return f"stage {stage} was {then}, and here it is {now}"


def from_dict(data: Any, graph: list[str]) -> State:
    if not isinstance(data, Mapping) or data.get("format") != FORMAT:
        raise ValueError(f"expected what state_dict() returned, got {data!r:.100}")
    if data.get("version") != VERSION:
        raise ValueError(
            f"the state has format version {data.get('version')!r}, and this release reads up to "
            f"{VERSION}; upgrade pipeline-native"
        )
    try:
        text = _canonical(State(*(data[field] for field in State._fields)))
        intact = zlib.crc32(text.encode()) == data["crc32"]
    except (KeyError, TypeError, ValueError):
        intact = False
    if not intact:
        raise ValueError("the state is damaged: it does not match its checksum")
    state = State(*json.loads(text))
    if state.graph != graph:
        difference = _first_difference(state.graph, graph)
        raise ValueError(f"the state is from another pipeline or other data: {difference}")
    return state
