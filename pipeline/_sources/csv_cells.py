"""What the cells of a CSV column are, and how they are read."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._errors import DataError
from .._spec import DType
from .columns import Unfit, can_cast

#: In a column of numbers. In one of text they are words, and "NA" may be Namibia.
USUAL_NULLS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None")
TRUE, FALSE = ("true", "True", "TRUE"), ("false", "False", "FALSE")
_INTEGER = r"-?(0|[1-9]\d*)"
_IDENTIFIER = r"\+\d{7,}|\d{19,}"


class Cells(NamedTuple):
    kind: Any  # Arrow's type
    #: If so, 007 is an identifier that must not lose its zeros.
    is_inferred: bool
    has_groups: bool = False


@cache
def _groups(decimal: str) -> str:
    return "[" + ("," if decimal == "." else ".") + " '\u2019\u00a0\u202f]"


@cache
def _number(decimal: str, *, grouped: bool, padded: bool = False) -> str:
    point, whole = re.escape(decimal), r"\d+" if padded else r"0|[1-9]\d*"
    whole += rf"|[1-9]\d{{0,2}}({_groups(decimal)}\d{{3}})+" * grouped
    return rf"[-+]?((({whole})({point}\d*)?|{point}\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))"


def _matches(values: Any, pattern: str) -> Any:
    return pc.match_substring_regex(values, rf"\A(?:{pattern})\z")


def _all_match(values: Any, pattern: str) -> bool:
    """The first few most often settle it."""
    return all(
        pc.all(_matches(part, pattern)).as_py() is not False for part in (values[:16], values)
    )


def with_nulls(cells: Any, nulls: Sequence[str], *, trimmed: bool) -> Any:
    bare = pc.utf8_trim_whitespace(cells)
    is_null = pc.is_in(bare, pa.array(nulls, cells.type))
    return pc.if_else(is_null, None, bare if trimmed else cells)


def decimal_of(samples: Mapping[str, Any], delimiter: str) -> str:
    """`samples` are the trimmed cells of the columns that may be numbers, without nulls."""
    proofs: dict[str, str] = {}
    doubt = None
    for name, values in samples.items():
        fits = [mark for mark in ".," if _all_match(values, _number(mark, grouped=True))]
        if not fits or _all_match(values, r"[^.,]*"):
            continue
        if len(fits) == 1:
            proofs.setdefault(fits[0], name)
        elif not _all_match(values, r"[^,]*"):
            doubt = name
    # Between commas, a quoted "1,2" may as well be a list.
    is_doubtful = "." not in proofs and (doubt if "," not in proofs else delimiter == ",")
    if not is_doubtful:
        return "," if proofs.keys() == {","} else "."
    name = proofs.get(",") or doubt or ""
    value = samples[name].filter(pc.match_substring(samples[name], ","))[0].as_py()
    raise DataError(
        f"column {name!r} has {value!r}, whose comma is ambiguous; "
        f"give decimal=',' or decimal='.', or dtypes={{{name!r}: str}}"
    )


def inferred(values: Any, decimal: str, *, needs_nan: bool) -> Cells:
    if not len(values):
        return Cells(pa.string(), True)
    if _all_match(values, _INTEGER):
        fits = can_cast(values, pa.int64(), *[pa.float64()] * needs_nan)
        return Cells(pa.int64() if fits else pa.string(), True)
    if _all_match(values, "|".join(TRUE + FALSE)):
        return Cells(pa.bool_(), True)
    has_groups = not _all_match(values, _number(decimal, grouped=False))
    if has_groups and not _all_match(values, _number(decimal, grouped=True)):
        return Cells(pa.string(), True)
    if pc.any(_matches(values, _IDENTIFIER)).as_py() and _all_match(values, r"[-+]?\d+"):
        return Cells(pa.string(), True)
    is_whole = has_groups and _all_match(values, rf"-?(\d|{_groups(decimal)}){{1,18}}")
    return Cells(pa.int64() if is_whole else pa.float64(), True, has_groups)


def declared(dtype: DType) -> Cells:
    """Dates are parsed later, from text."""
    is_read_directly = dtype.kind in "biuf" and dtype != "float16"
    if is_read_directly:
        return Cells(pa.from_numpy_dtype(dtype), False)
    return Cells(pa.float64() if dtype.kind == "f" else pa.string(), False)


def converted(values: Any, name: str, cells: Cells, decimal: str) -> Any:
    """The careful way, from trimmed text with its nulls."""
    try:
        if cells.kind == pa.bool_():
            return values.cast(cells.kind)
        if _all_match(values, _number(decimal, grouped=True, padded=not cells.is_inferred)):
            bare = pc.replace_substring_regex(values, rf"^\+|{_groups(decimal)}", "")
            bare = pc.replace_substring(bare, decimal, ".")
            if pa.types.is_integer(cells.kind):
                bare = pc.replace_substring_regex(bare, r"\.0*$", "")
            return bare.cast(cells.kind)
    except pa.ArrowInvalid:
        pass
    kind = {"double": "float64", "float": "float32"}.get(str(cells.kind), cells.kind)
    because = "as its first rows are" if cells.is_inferred else "as it was said to be"
    is_number = _all_match(values, _number(decimal, grouped=True))
    advice = f"dtypes={{{name!r}: {'float' if is_number else 'str'}}}"
    advice += "" if is_number else ", or list it in na_values="
    raise Unfit(
        f"column {name!r} has {values[0].as_py()!r:.100}, which is not {kind}, {because}"
        + f"; give {advice}" * cells.is_inferred
    )
