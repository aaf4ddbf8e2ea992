"""Reads whole files."""

import os
from collections.abc import Mapping
from typing import Any

from .._base import checks
from .._base.errors import FallBackToPython
from .._compiler.frontend.emit import call
from .._compiler.frontend.state import traceable
from .._compiler.frontend.tracer import Tracer
from .._compiler.ir import Effect, Op, TensorType
from .._io.fs.encodings import whole_text
from .._io.fs.remote import Remote, is_url
from .._runtime.core import leaves
from .text.common import one_string

READ_FILE = Op("read_file", lambda path: TensorType(leaves.STRING), effect=Effect.READS_FILES)
_PLAIN_TEXT = Op("plain_text", lambda contents, utf8: TensorType(leaves.STRING), ("utf8",))


@traceable
def read_file(
    filename: Any, name: str | None = None, *, storage_options: Mapping[str, Any] | None = None
) -> Any:
    """The whole contents of a file, as `bytes`.

    A URL is read in Python, by fsspec, which is given `storage_options`.

    >>> io.read_file("reviews/good/0.txt")
    b'a fine film'
    """
    is_plain_path = type(filename) is not Tracer and isinstance(filename, os.PathLike | str)
    path = one_string("filename", os.fsencode(filename) if is_plain_path else filename)
    options = checks.storage_options(storage_options)
    try:
        return call(READ_FILE, path)[0]
    except FallBackToPython:
        pass
    return Remote(os.fsdecode(path), options).read_all()


def read_start(path: str, size: int, options: Mapping[str, Any] | None) -> bytes:
    if is_url(path):
        return Remote(path, options).read_all()
    with open(path, "rb") as file:
        return file.read(size)


def read_text(path: Any, *, storage_options: Mapping[str, Any] | None, encoding: str | None) -> Any:
    """A file's text, as UTF-8 with every line ending turned into a line feed."""
    contents = read_file(path, storage_options=storage_options)
    try:
        return call(_PLAIN_TEXT, contents, utf8=encoding in (None, "utf-8"))[0]
    except FallBackToPython:
        pass
    return whole_text(contents, encoding)
