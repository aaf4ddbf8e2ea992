"""Turns a JSON array, or objects that are indented over several lines, into JSON Lines."""

import re
from collections.abc import Iterator
from functools import partial

from ..._base.errors import DataError
from ..._runtime.core import scanning
from ..fs.streams import Stream

_HEAD_BYTES = 64 << 10
_ARRAY = re.compile(rb"\s*\[")
#: A line ends with an array, and another value follows with no comma.
_ARRAYS_ON_LINES = re.compile(rb"\][ \t\r]*\n\s*[\[{]")
_INDENTED_OBJECT = re.compile(rb'\s*\{[ \t\r]*\n\s*"')


def _lines(is_array: bool, pieces: Iterator[bytes]) -> Iterator[bytes]:
    splitter = scanning.JsonSplitter(is_array)
    for piece in pieces:
        yield splitter.rewrite(piece)
        if splitter.has_excess:
            raise DataError("the file goes on after the end of its JSON array")
    if splitter.depth:
        raise DataError("the file ends inside its JSON")


def as_lines(stream: Stream) -> Stream:
    """Returns the stream with one JSON value on each line."""
    head = stream.peek(_HEAD_BYTES)
    is_array = bool(_ARRAY.match(head)) and not _ARRAYS_ON_LINES.search(head)
    if is_array or _INDENTED_OBJECT.match(head):
        return stream.rewritten(partial(_lines, is_array))
    return stream
