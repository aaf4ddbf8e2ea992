"""The Arrow type that fits JSON values, and values made to fit one."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from .._spec import DType
from .columns import Unfit, as_json

_INT64 = range(-(2**63), 2**63)
_EXACT_AS_FLOAT = range(-(2**53), 2**53 + 1)
#: An object with more keys than this is a mapping rather than a record, and is left as text.
_MOST_KEYS = 1000


def members_of(objects: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    members: dict[str, list[Any]] = {}
    for one in objects:
        for key, value in one.items():
            members.setdefault(key, []).append(value)
    return members


def type_of(values: Sequence[Any], name: str, dtypes: Mapping[str, DType]) -> Any:
    """Text is what can hold anything."""
    values = [value for value in values if value is not None]
    kinds, wanted = set(map(type, values)), dtypes[name].kind if name in dtypes else ""
    if kinds == {list}:
        return pa.list_(type_of([item for value in values for item in value], name, dtypes))
    if kinds == {dict} and wanted != "O" and 0 < len(members := members_of(values)) <= _MOST_KEYS:
        return pa.struct({k: type_of(v, f"{name}.{k}", dtypes) for k, v in members.items()})
    if (
        wanted
        and wanted in "biuf"
        and kinds <= {bool, int, float}
        and (not kinds or bool not in kinds)
    ):
        return {"b": pa.bool_(), "u": pa.uint64(), "f": pa.float64()}.get(wanted, pa.int64())
    if wanted == "O" or not kinds:
        return pa.string()
    if kinds == {int} and all(value in _INT64 for value in values):
        return pa.int64()
    if kinds <= {int, float} and all(type(v) is float or v in _EXACT_AS_FLOAT for v in values):
        return pa.float64()
    return pa.bool_() if kinds == {bool} else pa.string()


def _as_text(value: Any) -> str:
    text = value if type(value) is str else as_json(value)
    # JSON can spell half of a surrogate pair, and UTF-8 cannot.
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


class Fitter:
    """Makes values fit a type, faster than asking Arrow about it for each."""

    def __init__(self, kind: Any, name: str) -> None:
        self.name, self.kind = name, str(kind).partition("<")[0]
        self.item = Fitter(kind.value_type, name) if self.kind == "list" else None
        members = kind if self.kind == "struct" else ()
        self.members = {m.name: Fitter(m.type, f"{name}.{m.name}".lstrip(".")) for m in members}

    def fit(self, value: Any, left_out: set[str]) -> Any:
        """Adds to `left_out` the names of the fields that the type lacks."""
        given = type(value)
        if value is None:
            return None
        if self.kind == "string":
            return _as_text(value)
        if given is list and self.item is not None:
            return [self.item.fit(item, left_out) for item in value]
        if given is dict and self.members:
            left_out.update(f"{self.name}.{key}".lstrip(".") for key in value.keys() - self.members)
            return {key: own.fit(value.get(key), left_out) for key, own in self.members.items()}
        if self.kind == "double" and (given is float or (given is int and abs(value) < 1e308)):
            return float(value)
        if self.kind.endswith("int64") and (
            given is int or (given is float and value.is_integer())
        ):
            if int(value) in (_INT64 if self.kind == "int64" else range(2**64)):
                return int(value)
        elif given is bool and self.kind == "bool":
            return value
        advice = "float" if given in (int, float) and self.kind == "int64" else "str"
        raise Unfit(
            f"{self.name!r} has {as_json(value):.100}, which is not {self.kind}, as its first rows "
            f"are; give dtypes={{{self.name!r}: {advice}}}"
        )
