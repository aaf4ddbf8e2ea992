"""The text methods that go character by character. Their tables are filled by Python's own
methods, so they follow the interpreter's version of Unicode."""

import struct
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ... import ir
from ...ir import Op, TensorType, Value
from ...ir.ops import same_type
from ..emit import emit_one
from .loops import BOOL

_TRANSLATE = Op(
    "text_translate", same_type, ("is_str", "ascii_growth", "growth", "first_letter", "form")
)
_CLASSIFY = Op("text_classify", lambda *_, **__: TensorType(BOOL), ("is_str", "if_empty"))
# csrc/kernels/text/characters.c describes the tables.
_ENTRY = struct.Struct("7sB")
_KEEP, _LEAVE_TO_PYTHON = 254, 255
_ANY_TABLE, _ONE_TO_ONE_IN_ASCII, _NEVER_GROWS = range(3)
_PASSES, _SPOILS, _UNKNOWN = 1, 2, 4
#: The first two planes hold the living scripts, and emoji.
_CLASSIFIED = 0x20000
_BLOCK = 256


class Translation(NamedTuple):
    table: Value
    ascii_growth: int
    growth: int
    form: int
    first_letter: int = 0

    def apply(self, text: Value, *, is_str: bool) -> Value:
        attrs = self._asdict()
        return emit_one(_TRANSLATE, text, attrs.pop("table"), is_str=is_str, **attrs)


def _form_of(table: bytearray) -> int:
    sizes = table[_ENTRY.size - 1 : 256 * _ENTRY.size : _ENTRY.size]
    if set(sizes[:128]) == {1}:
        return _ONE_TO_ONE_IN_ASCII
    return _NEVER_GROWS if len(sizes) == 256 and max(sizes) <= 1 else _ANY_TABLE


def translation(changes: Mapping[int, bytes | None], *, keeps_others: bool = True) -> Translation:
    """Replaces characters by the given bytes. Rows with one that has None are left to Python."""
    changes = {code: bytes([code]) for code in range(128)} | dict(changes)
    other = _ENTRY.pack(b"", _KEEP if keeps_others else _LEAVE_TO_PYTHON)
    table, sizes = bytearray(other * (max(changes) + 2)), dict.fromkeys(changes, 1)
    for code, new in changes.items():
        if new is not None and len(new) < _ENTRY.size:
            _ENTRY.pack_into(table, code * _ENTRY.size, new, len(new))
            sizes[code] = len(new)
        else:
            _ENTRY.pack_into(table, code * _ENTRY.size, b"", _LEAVE_TO_PYTHON)
    growths = max(sizes[code] for code in range(128)), max(1, *sizes.values())
    return Translation(ir.constant(np.frombuffer(table, np.uint64)), *growths, _form_of(table))


def _characters(count: int) -> str:
    return np.arange(count, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _case_changes(name: str) -> dict[int, bytes | None]:
    change, everything = getattr(str, name), _characters(sys.maxunicode + 1)
    blocks = (everything[at : at + _BLOCK] for at in range(0, len(everything), _BLOCK))
    cased = "".join(
        block for block in blocks if block.swapcase() != block or change(block) != block
    )
    changes: dict[int, bytes | None] = {ord(c): change(c).encode() for c in cased if change(c) != c}
    if name in ("lower", "swapcase"):
        changes[ord("\N{GREEK CAPITAL LETTER SIGMA}")] = None  # it depends on its neighbours
    return changes


@cache
def case_change(name: str, *, is_str: bool) -> Translation:
    in_ascii = {code: getattr(chr(code), name)().encode() for code in range(128)}
    first_letter = 0 if name == "swapcase" else ord("a" if name in ("upper", "title") else "A")
    change = translation(_case_changes(name) if is_str else in_ascii)
    return change._replace(first_letter=first_letter)


@cache
def _classes(name: str, *, is_str: bool) -> Value:
    """A character spoils a test if it fails even beside one that passes."""
    characters: Any = _characters(_CLASSIFIED) if is_str else [bytes([c]) for c in range(256)]
    test = getattr(str if is_str else bytes, name)
    passes = np.fromiter(map(test, characters), bool)
    good = characters[passes.argmax()]
    spoils = ~np.fromiter(map(test, map(good.__add__, characters)), bool)
    return ir.constant(np.append(passes * _PASSES + spoils * _SPOILS, _UNKNOWN).astype(np.uint8))


def passes_test(text: Value, name: str, *, is_str: bool) -> Value:
    """`isdigit` and its like."""
    if_empty = getattr("" if is_str else b"", name)()
    return emit_one(
        _CLASSIFY, text, _classes(name, is_str=is_str), is_str=is_str, if_empty=if_empty
    )


def holds_only(text: Value, allowed: bytes) -> Value:
    table = np.array([_PASSES if code in allowed else _SPOILS for code in range(256)], np.uint8)
    return emit_one(_CLASSIFY, text, ir.constant(table), is_str=False, if_empty=True)
