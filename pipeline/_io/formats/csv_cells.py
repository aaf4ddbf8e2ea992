"""What the cells of a CSV column are, and how they are read."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..._base.errors import DataError
from ..._types.spec import DType
from .bad_rows import Unfit, converting_each
from .columns import can_cast, would_round

#: In a column of numbers. In one of text they are words, and "NA" may be Namibia.
USUAL_NULLS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
TRUE, FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")
_BOOL = "|".join(TRUE + FALSE)
_INTEGER = r"-?(0|[1-9]\d*)"
_IDENTIFIER = r"\+\d{7,}|\d{19,}"
#: More kinds of word among numbers than this are identifiers, such as invoice C536379.
_MOST_STRAY_WORDS = 5
_GROUPS = {".": "[,'\u2019\u00a0\u202f]", ",": "[. '\u2019\u00a0\u202f]"}


class Cells(NamedTuple):
    kind: Any  # Arrow's type
    #: If so, 007 is an identifier that must not lose its zeros.
    is_inferred: bool
    #: Digits are grouped, as in 1,234: in the sample, and whether they may be past it.
    has_groups: bool = False
    allows_groups: bool = False
    #: The sample had no value, so that a later number may not be meant as text.
    is_unknown: bool = False


@cache
def _number(decimal: str, *, grouped: bool, padded: bool = False) -> str:
    point, whole = re.escape(decimal), r"\d+" if padded else r"0|[1-9]\d*"
    whole += rf"|[1-9]\d{{0,2}}({_GROUPS[decimal]}\d{{3}})+" * grouped
    return rf"[-+]?((({whole})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))"


def _matches(values: Any, pattern: str) -> Any:
    return pc.match_substring_regex(values, rf"\A(?:{pattern})\z")


def _all_match(values: Any, pattern: str) -> bool:
    """The first few most often settle it."""
    parts = (values[:16], values) if len(values) > 16 else [values]
    return all(pc.all(_matches(part, pattern)).as_py() is not False for part in parts)


def with_nulls(cells: Any, nulls: Sequence[str], *, trimmed: bool) -> Any:
    bare = pc.utf8_trim_whitespace(cells)
    is_null = pc.is_in(bare, pa.array(nulls, cells.type))
    return pc.if_else(is_null, None, bare if trimmed else cells)


def decimal_of(samples: Mapping[str, Any], delimiter: str) -> str:
    """`samples` are the trimmed cells of the columns that may be numbers, without nulls."""
    proofs, weak_type_conditions = dict[str, str](), []
    for name, values in samples.items():
        fits = [mark for mark in ".," if _all_match(values, _number(mark, grouped=True))]
        if not fits or _all_match(values, r"[^.,]*"):
            continue
        if len(fits) == 1:
            proofs.setdefault(fits[0], name)
        elif delimiter == ";" or not _all_match(values, r"[^,]*"):
            weak_type_conditions.append(name)
    # Except beside a semicolon, "1,2" may as well be a list.
    if "," in proofs and ("." in proofs) == (delimiter == ";"):
        name = proofs[","]
    elif proofs or not weak_type_conditions:
        return "," if proofs.keys() == {","} else "."
    else:
        name = weak_type_conditions[0]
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


def inferred(values: Any, decimal: str, *, needs_nan: bool) -> Cells:
    if not len(values):
        return Cells(pa.string(), True, is_unknown=True)
    if _all_match(values, _INTEGER):
        fits = can_cast(values, pa.int64(), *[pa.float64()] * needs_nan)
        return Cells(pa.int64() if fits else pa.string(), True)
    if _all_match(values, _BOOL):
        return Cells(pa.bool_(), True)
    has_groups = not _all_match(values, _number(decimal, grouped=False))
    if has_groups and not _all_match(values, _number(decimal, grouped=True)):
        return Cells(pa.string(), True)
    if _all_match(values, r"[-+]?\d+") and pc.any(_matches(values, _IDENTIFIER)).as_py():
        return Cells(pa.string(), True)
    is_whole = has_groups and _all_match(values, rf"-?(\d|{_GROUPS[decimal]}){{1,18}}")
    if _rounded(_ungrouped(values, decimal) if has_groups else values):
        return Cells(pa.string(), True)
    return Cells(pa.int64() if is_whole else pa.float64(), True, has_groups, has_groups)


def stray_word(values: Any, decimal: str) -> str | None:
    """One of the few words, or of those at the top, that keep a column from being numbers."""
    number = _number(decimal, grouped=True, padded=True)
    if not pc.any(_matches(values[:16], number)).as_py():
        return None
    words = pc.indices_nonzero(pc.invert(_matches(values, number))).to_numpy()
    is_rare = len(words) and (
        10 * len(words) <= len(values) or words[-1] < min(3, (len(values) - 1) // 2)
    )
    if not is_rare or len(values.take(words).unique()) > _MOST_STRAY_WORDS:
        return None
    numbers = inferred(values.filter(_matches(values, number)), decimal, needs_nan=False)
    return None if numbers.kind == pa.string() else str(values[words[0]])


def declared(dtype: DType) -> Cells:
    """Dates are parsed later, from text."""
    if dtype.kind in "biuf" and dtype != "float16":
        return Cells(pa.from_numpy_dtype(dtype), False)
    return Cells(pa.float64() if dtype.kind == "f" else pa.string(), False)


def _problem(name: str, cells: Cells, decimal: str, value: object) -> str:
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
        raise Unfit(problems)


def converted(values: Any, name: str, cells: Cells, decimal: str) -> Any:
    """The careful way, from trimmed text with its nulls."""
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
    if misfits := pc.indices_nonzero(pc.invert(fits)).to_pylist():
        raise Unfit(dict(zip(misfits, map(describe, values.take(misfits).to_pylist()))))
    if cells.is_inferred and cells.kind == pa.float64() and (rounded := _rounded(bare)):
        raise Unfit({at: would_round(name, values[at]) for at in rounded})
    return converting_each(bare, lambda part: part.cast(cells.kind), describe)
