"""Brings text to UTF-8."""

import codecs
import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from .._errors import DataError
from .._runtime import scanning
from .streams import PIECE_BYTES, Stream

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_WITHOUT_MARK = {rb"[^\0]\0[^\0]\0": "utf-16-le", rb"\0[^\0]\0[^\0]": "utf-16-be"}
#: Western words have few accents in a row, and Windows-1252 leaves five bytes unused.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_ADVICE = "give its encoding, as in encoding='cp1251' or 'shift_jis'"


def checked_encoding(encoding: Any) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, TypeError):
        raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None


def _encoding_of(start: bytes, given: str | None) -> str:
    marked = (name for mark, name in _MARKS.items() if start.startswith(mark))
    unmarked = (name for pattern, name in _WITHOUT_MARK.items() if re.match(pattern, start))
    return next(marked, None) or given or next(unmarked, "utf-8")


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
    """A byte-order mark overrules `encoding`. UTF-8 is passed on unchecked."""
    start = stream.peek(4)
    if (found := _encoding_of(start, encoding)) != "utf-8":
        return Stream(_recoded(stream, found), stream.close)
    stream.skip(len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
    return stream


def as_utf8(text: bytes, path: str, encoding: str | None) -> bytes:
    """With no `encoding`, lines that are not UTF-8 but may be Windows-1252 are read as that."""
    if scanning.is_utf8(text):
        return text
    lines = text.splitlines(keepends=True)
    for number, line in enumerate(lines):
        if scanning.is_utf8(line):
            continue
        if encoding is not None or _NOT_WESTERN.search(line):
            raise DataError(f"the text is not UTF-8; {_ADVICE}")
        lines[number] = line.decode("cp1252").encode()
    warnings.warn(
        f"{path} is not UTF-8, so it is read as Windows-1252; to say what it is, give encoding=",
        stacklevel=1,
    )
    return b"".join(lines)


def whole_text(contents: bytes, path: str, encoding: str | None) -> bytes:
    """A file's contents, with line feeds for line ends."""
    stream = decoded(Stream(iter([contents]), lambda: None), encoding)
    text = b"".join(iter(partial(stream.read, PIECE_BYTES), b""))
    return re.sub(rb"\r\n?", b"\n", as_utf8(text, path, encoding))
