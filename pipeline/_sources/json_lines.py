"""Turns a JSON array, or objects that are indented over several lines, into JSON Lines."""

import re
from collections.abc import Iterator

from .._errors import DataError
from .._runtime import scanning
from .streams import PIECE_BYTES, Stream

_HEAD_BYTES = 64 << 10
_ARRAY = re.compile(rb"\s*\[")
#: A line ends with an array, and another value follows with no comma.
_ARRAYS_ON_LINES = re.compile(rb"\][ \t\r]*\n\s*[\[{]")
_INDENTED_OBJECT = re.compile(rb'\s*\{[ \t\r]*\n\s*"')


def _lines(stream: Stream, is_array: bool) -> Iterator[bytes]:
    splitter = scanning.JsonSplitter(is_array)
    while piece := stream.read(PIECE_BYTES):
        yield splitter.rewrite(piece)
        if splitter.has_excess:
            raise DataError("the file goes on after the end of its JSON array")
    if splitter.depth:
        raise DataError("the file ends inside its JSON")


def as_lines(stream: Stream) -> Stream:
    """With one value on each line. Closing `stream` is left to the caller."""
    head = stream.peek(_HEAD_BYTES)
    is_array = bool(_ARRAY.match(head)) and not _ARRAYS_ON_LINES.search(head)
    if is_array or _INDENTED_OBJECT.match(head):
        return Stream(_lines(stream, is_array), lambda: None)
    return stream
