"""The Arrow type that fits JSON values, and values made to fit one."""

from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from .._errors import DataError
from .columns import as_json
from .fields import Choices

_INT64 = range(-(2**63), 2**63)
_EXACT_AS_FLOAT = range(-(2**53), 2**53 + 1)
#: An object with more keys than this is a mapping rather than a record, and is left as text.
_MOST_KEYS = 1000


def members_of(
    objects: Sequence[dict[str, Any]], prefix: str, late: Collection[str]
) -> dict[str, list[Any]]:
    """`late` names fields that may come only after these objects."""
    members: dict[str, list[Any]] = {}
    for one in objects:
        for key, value in one.items():
            members.setdefault(_as_text(key), []).append(value)
    for name in (name.removeprefix(prefix) for name in late if name.startswith(prefix)):
        if name not in members and name.partition(".")[0] not in members:
            members[name] = []
    return members


def type_of(values: Sequence[Any], name: str, choices: Choices, is_listed: bool = False) -> Any:
    """Text is what can hold anything."""
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    wanted = choices.dtypes[name].kind if name in choices.dtypes else None
    if kinds == {list} and not (wanted == "O" and is_listed):
        return pa.list_(type_of([item for value in values for item in value], name, choices, True))
    if kinds == {dict} and wanted != "O":
        members = members_of(values, f"{name}.", late_fields(choices))
        if 0 < len(members) <= _MOST_KEYS:
            return pa.struct(
                {k: type_of(v, f"{name}.{k}", choices, is_listed) for k, v in members.items()}
            )
    if wanted in ("i", "u", "f") and kinds <= {int, float}:
        return {"i": pa.int64(), "u": pa.uint64(), "f": pa.float64()}[wanted]
    if wanted == "O" or not kinds:
        return pa.string()
    if kinds == {int} and all(value in _INT64 for value in values):
        return pa.int64()
    if kinds <= {int, float} and all(type(v) is float or v in _EXACT_AS_FLOAT for v in values):
        return pa.float64()
    return pa.bool_() if kinds == {bool} else pa.string()


def late_fields(choices: Choices) -> list[str]:
    """One that is only in `dtypes` is more likely a misspelling."""
    return [name for name in choices.dtypes if name in choices.defaults]


def _as_text(value: Any) -> str:
    text = value if type(value) is str else as_json(value)
    if text.isascii():
        return text
    # JSON can spell half of a surrogate pair, and UTF-8 cannot.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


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
        if self.item is not None and (given is list or self.item.kind == "string"):
            return [self.item.fit(item, left_out) for item in (value if given is list else [value])]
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
        raise DataError(
            f"{self.name!r} has {as_json(value):.100}, which is not {self.kind}, as its first rows "
            f"are; give dtypes={{{self.name!r}: {advice}}}"
        )
