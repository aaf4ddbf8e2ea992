"""Infers Arrow types from JSON values, and coerces values to those types."""

from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from ..._base.errors import DataError
from .arrays import EXACT_IN_FLOAT64, PYTHON_VALUES, as_json, would_round
from .fields import Choices

_INT64 = range(-(2**63), 2**63)
_EXACT_AS_FLOAT = range(-EXACT_IN_FLOAT64, EXACT_IN_FLOAT64 + 1)
#: An object with more keys than this is a mapping rather than a record, and is left as text.
_MAX_KEYS = 1000
#: The type of a field that takes any value, as JSON text. `pa.string()` takes only strings.
_ANY = pa.large_string()


def members_of(
    objects: Sequence[dict[str, Any]], prefix: str, late: Collection[str]
) -> dict[str, list[Any]]:
    """Groups the objects' values by key. `late` names fields that may only appear in later rows."""
    members: dict[str, list[Any]] = {}
    for one in objects:
        for key, value in one.items():
            members.setdefault(_as_text(key), []).append(value)
    for name in (name.removeprefix(prefix) for name in late if name.startswith(prefix)):
        if name not in members and name.partition(".")[0] not in members:
            members[name] = []
    return members


def type_of(values: Sequence[Any], name: str, choices: Choices, is_listed: bool = False) -> Any:
    """Infers the Arrow type of `values`. A bare NaN counts as null, as in pandas."""
    has_nan = any(value != value for value in values)
    values = [value for value in values if value is not None and value == value]
    kinds = set(map(type, values))
    wanted = choices.dtypes[name].kind if name in choices.dtypes else None
    if wanted == PYTHON_VALUES.kind:
        return _ANY
    if kinds == {list} and not (wanted == "O" and is_listed):
        return pa.list_(type_of([item for value in values for item in value], name, choices, True))
    if kinds == {dict} and wanted != "O":
        members = members_of(values, f"{name}.", late_fields(choices))
        if 0 < len(members) <= _MAX_KEYS:
            return pa.struct(
                {k: type_of(v, f"{name}.{k}", choices, is_listed) for k, v in members.items()}
            )
    if wanted in ("i", "u", "f") and kinds <= {int, float}:
        return {"i": pa.int64(), "u": pa.uint64(), "f": pa.float64()}[wanted]
    if wanted == "O":
        return _ANY
    if not kinds:
        return pa.bool_() if wanted == "b" else pa.float64() if has_nan else pa.string()
    fits_float = kinds <= {int, float} and all(
        type(v) is float or v in _EXACT_AS_FLOAT for v in values
    )
    if kinds == {int} and not (has_nan and fits_float) and all(v in _INT64 for v in values):
        return pa.int64()
    if fits_float:
        return pa.float64()
    return pa.bool_() if kinds == {bool} else pa.string() if kinds == {str} else _ANY


def late_fields(choices: Choices) -> list[str]:
    """Returns the fields in both `dtypes` and `defaults`. Any other is likely a typo."""
    return [name for name in choices.dtypes if name in choices.defaults]


def _as_text(value: Any) -> str:
    text = value if type(value) is str else as_json(value)
    if text.isascii():
        return text
    # JSON can spell half of a surrogate pair, and UTF-8 cannot.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_empty(value: Any) -> bool:
    return value is None or value != value or value in ([], {})


class Coercer:
    """Coerces Python values to an Arrow type, which it inspects only once."""

    def __init__(self, kind: Any, name: str, choices: Choices) -> None:
        self.name, self.kind = name, str(kind).partition("<")[0]
        self.item = Coercer(kind.value_type, name, choices) if self.kind == "list" else None
        members = kind if self.kind == "struct" else ()
        self.members = {m.name: Coercer(m.type, self._name_of(m.name), choices) for m in members}
        self._may_round = name in choices.dtypes
        self._skips_others = not name and choices.columns is not None

    @property
    def leaf_count(self) -> int:
        inner = [self.item] if self.item else self.members.values()
        return max(1, sum(own.leaf_count for own in inner))

    def _name_of(self, key: str) -> str:
        return f"{self.name}.{key}" if self.name else key

    def _check_others(self, value: dict[str, Any]) -> None:
        for key, own in value.items():
            if _as_text(key) not in self.members and not _is_empty(own):
                column = f"give dtypes={{{self.name!r}: str}} for JSON text"
                raise DataError(
                    f"the field {self._name_of(key)!r} is not in the first rows; name it in both "
                    f"dtypes= and defaults=, or {column if self.name else 'choose with columns='}"
                )

    def coerce(self, value: Any) -> Any:
        given = type(value)
        if value is None or (given is float and value != value):
            return None
        if self.kind == "large_string" or (self.kind == "string" and given is str):
            return _as_text(value)
        if self.item is not None and (given is list or self.item.kind == "large_string"):
            return [self.item.coerce(item) for item in (value if given is list else [value])]
        if given is dict and self.members:
            if not self._skips_others and not value.keys() <= self.members.keys():
                self._check_others(value)
            members = self.members
            return {key: members[key].coerce(own) for key, own in value.items() if key in members}
        if self.kind == "double" and (given is float or (given is int and abs(value) < 1e308)):
            if float(value) != value and not self._may_round:
                raise DataError(would_round(self.name, value))
            return float(value)
        if self.kind.endswith("int64") and (
            given is int or (given is float and value.is_integer())
        ):
            if int(value) in (_INT64 if self.kind == "int64" else range(2**64)):
                return int(value)
        elif given is bool and self.kind == "bool":
            return value
        advice = "float" if given in (int, float) and self.kind in ("int64", "string") else "str"
        found = "text or null" if self.kind == "string" else self.kind
        raise DataError(
            f"{self.name!r} has {as_json(value):.100}, which is not {found}, as its first rows "
            f"are; give dtypes={{{self.name!r}: {advice}}}"
        )
