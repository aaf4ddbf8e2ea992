"""Infers the types of CSV columns, and converts their cells."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..._base.errors import DataError
from ..._types.spec import DType
from .arrays import can_cast, would_round
from .bad_rows import BadRows, converting_each

#: These mean null only in a numeric column. In a text column, "NA" may be Namibia.
USUAL_NULLS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
TRUE, FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")
_BOOL = "|".join(TRUE + FALSE)
_INTEGER = r"-?(0|[1-9]\d*)"
_IDENTIFIER = r"\+\d{7,}|\d{19,}"
#: With more distinct words than this among its numbers, a column holds ids, such as C536379.
_MAX_STRAY_WORDS = 5
_GROUPS = {".": "[,'\u2019\u00a0\u202f]", ",": "[. '\u2019\u00a0\u202f]"}


class CellType(NamedTuple):
    kind: Any  # Arrow's type
    #: The type was inferred, so a value such as 007 is an id that must keep its zeros.
    is_inferred: bool
    #: Whether the sample has thousands separators, as in 1,234, and whether later rows may.
    has_groups: bool = False
    allows_groups: bool = False
    #: The sample had no value, so the type is a guess, and a later number is an error.
    is_unknown: bool = False


@cache
def _number(decimal: str, *, grouped: bool, padded: bool = False) -> str:
    point, whole = re.escape(decimal), r"\d+" if padded else r"0|[1-9]\d*"
    whole += rf"|[1-9]\d{{0,2}}({_GROUPS[decimal]}\d{{3}})+" * grouped
    return rf"[-+]?((({whole})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))"


def _matches(values: Any, pattern: str) -> Any:
    return pc.match_substring_regex(values, rf"\A(?:{pattern})\z")


def _all_match(values: Any, pattern: str) -> bool:
    """Whether all values match. It tries the first few alone, which usually decides."""
    parts = (values[:16], values) if len(values) > 16 else [values]
    return all(pc.all(_matches(part, pattern)).as_py() is not False for part in parts)


def with_nulls(cells: Any, nulls: Sequence[str], *, trimmed: bool) -> Any:
    bare = pc.utf8_trim_whitespace(cells)
    is_null = pc.is_in(bare, pa.array(nulls, cells.type))
    return pc.if_else(is_null, None, bare if trimmed else cells)


def decimal_of(samples: Mapping[str, Any], delimiter: str) -> str:
    """Infers the decimal mark from the trimmed, non-null cells of possibly numeric columns."""
    evidence, ambiguous = dict[str, str](), []
    for name, values in samples.items():
        fits = [mark for mark in ".," if _all_match(values, _number(mark, grouped=True))]
        if not fits or _all_match(values, r"[^.,]*"):
            continue
        if len(fits) == 1:
            evidence.setdefault(fits[0], name)
        elif delimiter == ";" or not _all_match(values, r"[^,]*"):
            ambiguous.append(name)
    # Except beside a semicolon, "1,2" may as well be a list.
    if "," in evidence and ("." in evidence) == (delimiter == ";"):
        name = evidence[","]
    elif evidence or not ambiguous:
        return "," if evidence.keys() == {","} else "."
    else:
        name = ambiguous[0]
    value = samples[name].filter(_matches(samples[name], ".*[.,].*"))[0].as_py()
    raise DataError(
        f"column {name!r} has {value!r}, which is ambiguous; "
        f"give decimal=',' or decimal='.', or dtypes={{{name!r}: str}}"
    )


def _ungrouped(values: Any, decimal: str) -> Any:
    return pc.replace_substring_regex(values, rf"^\+|{_GROUPS[decimal]}", "")


def _rounded(values: Any) -> list[int]:
    """The positions of the whole numbers that float64 cannot hold, and of overflows."""
    large = pc.indices_nonzero(_matches(values, r"-?\d{16,}|[-+]?\d+\.?\d*[eE]\+?\d{3,}"))
    texts = zip(large.to_pylist(), values.take(large).to_pylist())
    return [
        at
        for at, text in texts
        if math.isinf(float(text)) or ("e" not in text.lower() and int(text) != float(text))
    ]


def inferred(values: Any, decimal: str, *, needs_nan: bool) -> CellType:
    if not len(values):
        return CellType(pa.string(), True, is_unknown=True)
    if _all_match(values, _INTEGER):
        fits = can_cast(values, pa.int64(), *[pa.float64()] * needs_nan)
        return CellType(pa.int64() if fits else pa.string(), True)
    if _all_match(values, _BOOL):
        return CellType(pa.bool_(), True)
    has_groups = not _all_match(values, _number(decimal, grouped=False))
    if has_groups and not _all_match(values, _number(decimal, grouped=True)):
        return CellType(pa.string(), True)
    if _all_match(values, r"[-+]?\d+") and pc.any(_matches(values, _IDENTIFIER)).as_py():
        return CellType(pa.string(), True)
    is_whole = has_groups and _all_match(values, rf"-?(\d|{_GROUPS[decimal]}){{1,18}}")
    if _rounded(_ungrouped(values, decimal) if has_groups else values):
        return CellType(pa.string(), True)
    return CellType(pa.int64() if is_whole else pa.float64(), True, has_groups, has_groups)


def stray_word(values: Any, decimal: str) -> str | None:
    """Returns a word that keeps a column from being numeric, if words are rare or at its top."""
    number = _number(decimal, grouped=True, padded=True)
    if not pc.any(_matches(values[:16], number)).as_py():
        return None
    words = pc.indices_nonzero(pc.invert(_matches(values, number))).to_numpy()
    is_rare = len(words) and (
        10 * len(words) <= len(values) or words[-1] < min(3, (len(values) - 1) // 2)
    )
    if not is_rare or len(values.take(words).unique()) > _MAX_STRAY_WORDS:
        return None
    numbers = inferred(values.filter(_matches(values, number)), decimal, needs_nan=False)
    return None if numbers.kind == pa.string() else str(values[words[0]])


def declared(dtype: DType) -> CellType:
    """Returns the cell type for a dtype that the user gave. Dates are read as text first."""
    if dtype.kind in "biuf" and dtype != "float16":
        return CellType(pa.from_numpy_dtype(dtype), False)
    return CellType(pa.float64() if dtype.kind == "f" else pa.string(), False)


def _problem(name: str, cells: CellType, decimal: str, value: object) -> str:
    kind = {"double": "float64", "float": "float32"}.get(str(cells.kind), cells.kind)
    because = "as its first rows are" if cells.is_inferred else "as it was said to be"
    if re.fullmatch(r"-?\d{19,}", text := str(value)):
        advice = f"dtypes={{{name!r}: str}}, or 'uint64'"
    elif re.fullmatch(_number(decimal, grouped=False), text):
        advice = f"dtypes={{{name!r}: float}}"
    elif re.fullmatch(r"[-+]?[\d.,]*[.,]\d+", text):
        advice = f"dtypes={{{name!r}: float}} and decimal=',' or '.'"
    else:
        advice = f"dtypes={{{name!r}: str}}, or list it in na_values="
    return f"column {name!r} has {text!r:.100}, which is not {kind}, {because}; give {advice}"


def check_no_numbers(values: Any, name: str, nulls: Sequence[str], decimal: str) -> None:
    bare = with_nulls(values, nulls, trimmed=True)
    numbers = pc.indices_nonzero(_matches(bare, f"{_number(decimal, grouped=False)}|{_BOOL}"))
    problems = {
        at: f"column {name!r} has {value!r:.100}, but no value in its first rows; "
        f"give dtypes={{{name!r}: {'bool' if value in TRUE + FALSE else 'float'}}}, or str"
        for at, value in zip(numbers.to_pylist(), bare.take(numbers).to_pylist())
    }
    if problems:
        raise BadRows(problems)


def converted(values: Any, name: str, cells: CellType, decimal: str) -> Any:
    """Converts trimmed text to the cell type, checking each value. This is the slow path."""
    describe, is_integer = partial(_problem, name, cells, decimal), pa.types.is_integer(cells.kind)
    if cells.kind == pa.bool_():
        pattern, bare = "(?i:true|false)|0|1", values
    elif not cells.is_inferred and values.null_count < len(values) and _all_match(values, _BOOL):
        return values.cast(pa.bool_()).cast(cells.kind)
    else:
        pattern = _number(decimal, grouped=cells.allows_groups, padded=not cells.is_inferred)
        bare = pc.replace_substring(_ungrouped(values, decimal), decimal, ".")
        # With three zeros it may be thousands.
        bare = pc.replace_substring_regex(bare, r"\.0?0?$", "") if is_integer else bare
    fits = _matches(values, pattern)
    fits = pc.and_(fits, _matches(bare, r"-?\d+")) if is_integer else fits
    if invalid := pc.indices_nonzero(pc.invert(fits)).to_pylist():
        raise BadRows(dict(zip(invalid, map(describe, values.take(invalid).to_pylist()))))
    if cells.is_inferred and cells.kind == pa.float64() and (rounded := _rounded(bare)):
        raise BadRows({at: would_round(name, values[at]) for at in rounded})
    return converting_each(bare, lambda part: part.cast(cells.kind), describe)
