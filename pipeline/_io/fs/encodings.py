"""Converts text to UTF-8. Only a byte-order mark or `encoding=` selects another encoding."""

import codecs
import re
from collections.abc import Iterator
from typing import Any

from ..._base.errors import DataError
from .streams import PIECE_BYTES, Stream

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
#: UTF-16 or 32 with no mark, which would pass for UTF-8 with NUL characters in it.
_WIDE = re.compile(rb"[^\0]\0.\0|\0.\0[^\0]", re.S)
_LINE_END = re.compile(r"\r\n?|\n")
_ADVICE = "give its encoding, as in encoding='cp1252' or 'shift_jis'"
NOT_UTF8 = f"the text is not UTF-8; {_ADVICE}"


def checked_encoding(encoding: Any) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, TypeError):
        raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None


def encoding_of(start: bytes, given: str | None) -> str:
    marked = (name for mark, name in _MARKS.items() if start.startswith(mark))
    if (found := next(marked, given)) is None and _WIDE.match(start):
        raise DataError(
            "the text starts with NUL bytes and no byte-order mark; give its encoding, as in "
            "encoding='utf-16-le'"
        )
    return found or "utf-8"


def _recoded(stream: Stream, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        while data := stream.read(PIECE_BYTES):
            state = decoder.getstate()
            try:
                yield decoder.decode(data).encode()
            except UnicodeError:  # so that the error names its own line
                decoder.setstate(state)
                yield from (decoder.decode(data[at : at + 1]).encode() for at in range(len(data)))
        yield decoder.decode(b"", True).encode()
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise DataError(f"the text is not {encoding} ({reason}); {_ADVICE}") from None


def decoded(stream: Stream, encoding: str | None) -> Stream:
    """Returns the stream as UTF-8. A byte-order mark overrules `encoding`. UTF-8 is not checked."""
    start = stream.peek(4)
    if (found := encoding_of(start, encoding)) != "utf-8":
        return Stream(_recoded(stream, found), stream.close)
    stream.skip(len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
    return stream


def whole_text(contents: bytes, encoding: str | None) -> bytes:
    """Returns a file's contents as UTF-8, with every line end changed to a line feed."""
    found = encoding_of(contents[:4], encoding)
    try:
        text = contents.decode(found).removeprefix("\ufeff")
    except UnicodeError as error:
        before = contents[: getattr(error, "start", 0)].decode(found, "replace")
        line = len(_LINE_END.findall(before)) + 1
        raise DataError(f"line {line} is not {found}; {_ADVICE}") from None
    return _LINE_END.sub("\n", text).encode()
