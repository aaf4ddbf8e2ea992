"""Files that traced code opens to read, and `io.BytesIO`."""

import io
import os
from functools import partial
from typing import Any

import numpy as np

from .._compiler import ir
from .._compiler.frontend.emit import call, emit
from .._compiler.frontend.proxies import Proxy, ValueProxy
from .._compiler.frontend.rules.fallbacks import evaluated, leave_unless
from .._compiler.frontend.rules.strings import is_str, is_text
from .._compiler.frontend.state import Untraceable, tracing_path
from .._compiler.frontend.tracer import value_of, wrap
from .._compiler.frontend.translations import Translation, translator
from .._compiler.ir import Value
from .._compiler.ir.graph import INPUT
from .._ops.files import READ_FILE, read_file
from .paths import PATH_METHODS, text_of


class FileProxy(ValueProxy):
    """It can be read once, and whole."""

    __slots__ = ()

    def __init__(self, kind: type, contents: Any) -> None:
        state: dict[str, Any] = {"contents": contents, "is_open": True, "is_read": False}
        super().__init__(kind.__new__(kind), f"io.{kind.__name__}", state)  # type: ignore[call-overload]

    def _traced_get(self, name: str) -> Any:
        calls: dict[str, Translation] = {
            "read": partial(read_whole, self),
            "close": self._traced_exit,
        }
        if name not in calls:
            raise Untraceable(f"`.{name}` of a file has no native form")
        return Proxy(None, name, call=calls[name], holds=(self,))

    def _traced_exit(self) -> None:
        self._traced_holds[0]["is_open"] = False


def is_open(file: FileProxy) -> Any:
    return file._traced_holds[0]["is_open"]


def read_whole(file: FileProxy) -> Any:
    state = file._traced_holds[0]
    if state["is_read"] or not is_open(file):
        raise Untraceable("reading a file twice, or after it is closed")
    state["is_read"] = True
    return state["contents"]


def contents_at(path: Any) -> Any:
    """Python runs a row whose file cannot be read, even if nothing uses the contents."""
    text = text_of(path)
    contents = read_file(os.fsencode(text) if type(text) is str else wrap(value_of(text)))
    leave_unless(evaluated(value_of(contents)))
    return contents


def open_file(file: Any, mode: Any = "r") -> FileProxy:
    if type(mode) is not str or sorted(mode) != ["b", "r"]:
        raise Untraceable('`open` compiles only with "rb"; or use `pipeline.io.read_file`')
    return FileProxy(io.BufferedReader, contents_at(file))


def _in_memory(initial_bytes: Any) -> FileProxy:
    if not is_text(initial_bytes) or is_str(initial_bytes):
        raise Untraceable("`io.BytesIO` of something other than `bytes`")
    return FileProxy(io.BytesIO, initial_bytes)


@tracing_path(None)
def sample_of(contents: Any, index: int) -> bytes | None:
    """What a file would hold if each of the function's arguments were `index`, if that can be told.

    It is only a guess at what the rows' files are like.
    """
    known: dict[Value, Value] = {}
    try:
        for node in ir.in_order([wanted := value_of(contents)]):
            inputs = [known[each] for each in node.inputs]
            if node.op is INPUT and (node.types[0].dtype.kind, node.types[0].shape) == ("i", ()):
                results = [ir.constant(np.array(index, node.types[0].dtype))]
            elif node.op is READ_FILE:
                results = [value_of(call(READ_FILE, wrap(inputs[0]))[0])]
            elif node.regions or node.op.effect:
                return None
            else:
                results = emit(node.op, *inputs, **node.attrs) if inputs else node.results()
            known.update(zip(node.results(), results))
    except Exception:
        return None
    return found if type(found := wrap(known[wanted])) is bytes else None


PATH_METHODS.update(open=open_file, read_bytes=contents_at)


@translator
def _find(function: Any) -> Translation | None:
    return open_file if function is io.open else _in_memory if function is io.BytesIO else None
