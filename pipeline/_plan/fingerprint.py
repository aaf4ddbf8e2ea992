"""Digests of data and code, by which a cache file notices that its pipeline has changed.

Cache files store them, so changing one makes every user's caches rebuild. Our own functions and
classes count by their stored names.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from .._base.stored_names import stored_name
from .._compiler.frontend import bytecode
from .._compiler.frontend.allowlist import is_constant
from .._io.fs.remote import Stamp
from .._ops.text.vocabulary import Vocabulary
from .._types.spec import TensorSpec

_BYTES_AT_ONCE = 16 << 20
_LONGEST_PATH = 4096
_MOST_REPEATS, _MOST_REPEATED_BYTES = 1024, 64 << 20


def _extend(state: Any, parts: Iterable[Any]) -> int:
    """Returns how many bytes it hashed."""
    size = 0
    for part in parts:
        data = part.encode("utf-8", "backslashreplace") + b"\0" if isinstance(part, str) else part
        state.update(data)
        size += len(data)
    return size


def _digest(parts: Iterable[Any], begun: Any = None) -> str:
    _extend(state := hashlib.sha256() if begun is None else begun.copy(), parts)
    return state.hexdigest()[:24]


def _file_parts(path: str | bytes) -> str:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return "missing"
    return f"{os.path.basename(os.fsdecode(path))} {status.st_size} {status.st_mtime_ns}"


def _url_parts(url: str, stamp: Stamp) -> str:
    return f"{os.path.basename(url)} {stamp.size} {stamp.version}"


def names_a_file(text: bytes) -> bool:
    return len(text) < _LONGEST_PATH and os.path.isfile(text)


def digest_files(paths: Iterable[Any], stamps: Mapping[str, Stamp] | None = None) -> str:
    """A URL goes by its stamp."""
    known = stamps or {}
    return _digest(_url_parts(p, known[p]) if p in known else _file_parts(p) for p in paths)


def _array_parts(array: Any) -> Iterator[Any]:
    yield f"{array.dtype} {array.shape}"
    if array.dtype.hasobject:
        for item in array.flat:
            yield from _value_parts(item)
        return
    rows = np.atleast_1d(array)
    step = max(1, _BYTES_AT_ONCE * len(rows) // max(1, rows.nbytes))
    for start in range(0, len(rows), step):
        yield rows[start : start + step].tobytes()


def _value_parts(value: Any, depth: int = 0) -> Iterator[Any]:
    """Of any other object, only its type counts."""
    yield stored_name(type(value))
    if type(value) is bytes:
        yield from (str(len(value)), value)
    elif is_constant(value) or type(value) is TensorSpec:
        yield repr(value)
    elif isinstance(value, Vocabulary):
        yield from _value_parts(value._traced_contents)
    elif isinstance(value, type):
        yield stored_name(value)
    elif isinstance(value, np.ndarray):
        yield from _array_parts(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(map(digest_value, value))
    elif isinstance(value, list | tuple | dict) and depth < 20:
        for item in value.items() if isinstance(value, dict) else value:
            yield from _value_parts(item, depth + 1)
        yield "end"


def digest_value(value: Any) -> str:
    return _digest(_value_parts(value))


def digests_of_repeats(value: Any) -> Iterator[str]:
    """`digest_value` of `[value]`, of `[value] * 2`, and so on for as long as that is quick."""
    state, size = hashlib.sha256(), 0
    _extend(state, [stored_name(list)])
    for _ in range(_MOST_REPEATS):
        if size > _MOST_REPEATED_BYTES:
            return
        size += _extend(state, _value_parts(value, 1))
        yield _digest(["end"], state)


def _code_parts(code: CodeType) -> Iterator[Any]:
    yield from (code.co_code, *code.co_names)
    for const in code.co_consts:
        yield from _code_parts(const) if isinstance(const, CodeType) else _value_parts(const)


def _reachable(function: FunctionType) -> Iterator[Any]:
    """What it may call, short of other modules' code."""
    names = sorted(bytecode.global_names(function.__code__))
    for found in map(function.__globals__.get, names):
        if type(found) is FunctionType and found.__module__ == function.__module__:
            yield found
    for cell in function.__closure__ or ():
        try:
            if type(cell.cell_contents) in (FunctionType, MethodType, partial):
                yield cell.cell_contents
        except ValueError:  # not yet assigned
            continue


def _is_fixed(value: Any) -> bool:
    return is_constant(value) or isinstance(value, Vocabulary)


def _function_parts(function: Any, seen: set[int]) -> Iterator[Any]:
    if id(function) in seen:
        return
    seen.add(id(function))
    inner: Iterable[Any] = ()
    if type(function) is FunctionType:
        ours = (function.__module__ or "").startswith("pipeline.")
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        yield from [stored_name(function)] if ours else _code_parts(function.__code__)
        yield from _value_parts([] if ours else list(filter(_is_fixed, defaults)))
        inner = () if ours else _reachable(function)
    elif type(function) is partial:
        given = [*function.args, *function.keywords.values()]
        yield from _value_parts(list(filter(_is_fixed, given)))
        inner = [function.func, *filter(callable, given)]
    elif type(function) is MethodType:
        yield from (
            _value_parts(function.__self__) if isinstance(function.__self__, Vocabulary) else ()
        )
        inner = [function.__func__]
    else:
        kind = function if isinstance(function, type) else type(function)
        yield (
            getattr(function, "__name__", "")
            if kind.__module__ in ("builtins", "numpy")
            else stored_name(kind)
        )
        inner = [method for method in vars(kind).values() if type(method) is FunctionType]
    for called in inner:
        yield from _function_parts(called, seen)


def digest_code(functions: Iterable[Callable[..., Any]]) -> str:
    return _digest(part for function in functions for part in _function_parts(function, set()))
