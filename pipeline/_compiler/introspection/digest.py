"""A digest of values and of the user's code that they lead to, the same in every process."""

import hashlib
import io
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..._base.stored_names import stored_name
from ..._runtime.core.leaves import is_tensor
from .generators import is_generator
from .origins import Origin, origin_of
from .reachable import functions_behind
from .references import Reference, closure_of, codes_in, names_in, references_of

_SCALARS = {bool, int, float, complex, str, bytes, range, type(None), type(...)}
_BYTES_AT_ONCE = 16 << 20
_LONGEST_PATH = 4096
_FEW_ITEMS = 64
#: A package with more files than this is identified by its version.
_MOST_SOURCE_FILES = 200
#: Objects from these modules, such as locks and loggers, do not affect a function's result.
_SERVICES = {"_thread", "threading", "logging", "tqdm", "weakref", "queue", "_queue", "concurrent"}
_WRITING = {"add", "append", "appendleft", "extend", "update", "write", "writelines", "flush"}
_LISTING = {"listdir", "scandir", "walk", "glob", "iglob", "rglob", "iterdir"}
#: Code that calls these may read any value.
_DYNAMIC = {"globals", "__import__", "import_module"}

#: A value, and what to call it in a message.
_Part = tuple[Any, str]


@cache
def _package_digest(name: str) -> str:
    module = sys.modules.get(name)
    folders = map(Path, getattr(module, "__path__", ()))
    sources = (path for folder in folders for path in folder.rglob("*.py"))
    paths = list(islice(sources, _MOST_SOURCE_FILES + 1))
    if len(paths) > _MOST_SOURCE_FILES:
        return str(getattr(module, "__version__", ""))
    own = getattr(module, "__file__", None) or ""
    paths = paths or [Path(own)] * own.endswith(".py")
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths))).hexdigest()


def _is_only_written(reference: Reference) -> bool:
    kinds = (list, set, dict, deque, io.IOBase)
    return reference.attribute in _WRITING and isinstance(reference.value, kinds)


def _strings_in(function: FunctionType) -> Iterator[str]:
    constants = (value for code in codes_in(function.__code__) for value in code.co_consts)
    return (value for value in constants if type(value) is str)


def _environment_read_by(function: FunctionType) -> list[tuple[str, str | None]]:
    return [(name, os.environ.get(name)) for name in _strings_in(function) if name.isidentifier()]


def _mapped_file(array: Any) -> str | None:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return getattr(array, "filename", None) if getattr(array, "mode", "c") != "c" else None


class Digest:
    """`contents_of(value)` may give plain data that stands for a value, or else None."""

    def __init__(self, value: Any, contents_of: Callable[[Any], Any] = lambda _: None) -> None:
        self._hash, self._contents_of = hashlib.sha256(), contents_of
        self._seen: dict[int, tuple[int, Any]] = {}
        #: The strings that may name files.
        self.paths: set[str] = set()
        #: The strings in the code itself, which may name folders.
        self.named: set[str] = set()
        self.lists_folders = False
        #: Describes each object whose contents cannot be seen.
        self.opaque: list[str] = []
        stack = [iter([(value, "it")])]
        while stack:  # with no recursion, since structures may be deep
            if (part := next(stack[-1], None)) is None:
                stack.pop()
                self._add("end")
            else:
                stack.append(self._parts(*part))
        self.text = self._hash.hexdigest()[:24]

    def _add(self, *words: object) -> None:
        self._hash.update(ascii(words).encode())

    def _note_paths(self, values: Iterable[Any]) -> None:
        texts = (os.fsdecode(each) for each in values if isinstance(each, str | bytes | PurePath))
        self.paths.update(text for text in texts if len(text) < _LONGEST_PATH)

    def _parts(self, value: Any, name: str) -> Iterator[_Part]:
        kind = type(value)
        if kind in _SCALARS or issubclass(kind, np.generic | np.dtype | PurePath):
            self._add(kind.__name__, value)
            self._note_paths([value])
        elif kind is not tuple and id(value) in self._seen:
            self._add("again", self._seen[id(value)][0])
        else:
            if kind is not tuple:  # whether equal tuples are one object is up to the compiler
                self._seen[id(value)] = len(self._seen), value
            self._add(stored_name(kind))
            yield from self._contents(value, name)

    def _contents(self, value: Any, name: str) -> Iterator[_Part]:
        kind = type(value)
        if kind in (list, tuple):
            yield from self._items(value, name)
        elif kind in (dict, MappingProxyType):
            yield from self._items(list(value), name)
            yield from self._items(list(value.values()), name)
        elif kind in (set, frozenset):
            inner = (each if type(each) in _SCALARS else self._apart(each) for each in value)
            self._add(sorted(map(ascii, inner)))
        elif kind is CodeType:
            self._add(value.co_code, value.co_names, value.co_exceptiontable)
            yield value.co_consts, name
        elif kind is FunctionType:
            yield from self._function(value)
        elif kind is MethodType:
            yield from [(value.__func__, name), (value.__self__, name)]
        elif issubclass(kind, ModuleType):
            yield from self._module(value)
        elif issubclass(kind, type):
            yield from self._class(value)
        elif kind in (np.ndarray, np.memmap):
            yield from self._array(value, name)
        else:
            yield from self._object(value, name)

    def _apart(self, value: Any) -> str:
        inner = Digest(value, self._contents_of)
        self.opaque += inner.opaque
        return inner.text

    def _items(self, items: Any, name: str) -> Iterator[_Part]:
        if len(items) <= _FEW_ITEMS or not _SCALARS.issuperset(map(type, items)):
            yield from ((item, name) for item in items)
            return
        for start in range(0, len(items), 4096):
            self._add(items[start : start + 4096])
        if type(first := items[0]) is str and "\0" not in first and os.path.isfile(first):
            self._note_paths(items)

    def _array(self, array: Any, name: str) -> Iterator[_Part]:
        self._add(array.dtype, array.shape)
        if path := _mapped_file(array):  # it may be larger than memory
            self._add(array.strides, getattr(array, "offset", 0), array.flat[:_FEW_ITEMS].tobytes())
            self._note_paths([path])
        elif array.dtype.hasobject or array.dtype.kind == "T":
            yield array.ravel().tolist(), name
        else:
            rows = np.atleast_1d(array)
            step = max(1, _BYTES_AT_ONCE * len(rows) // max(1, rows.nbytes))
            for start in range(0, len(rows), step):
                self._hash.update(rows[start : start + step].tobytes())

    def _is_followed(self, thing: FunctionType | ModuleType | type, module: str | None) -> bool:
        """Whether to digest its code. For a library's, only the name and package are digested."""
        if (origin := origin_of(thing)) is not Origin.USER:
            package = (module or "").partition(".")[0]
            self._add(stored_name(thing), origin is Origin.PACKAGE and _package_digest(package))
        return origin is Origin.USER

    def _function(self, function: FunctionType) -> Iterator[_Part]:
        label = function.__qualname__
        if not self._is_followed(function, function.__globals__.get("__name__")):
            yield from ((value, name) for name, value in closure_of(function).items())
            return
        names = names_in(function.__code__)
        self.lists_folders |= not names.isdisjoint(_LISTING)
        self.opaque += [f"`{name}`, in {label}" for name in sorted(names & _DYNAMIC)]
        self.named.update(_strings_in(function))
        yield function.__code__, label
        yield (function.__defaults__, function.__kwdefaults__), f"a default of {label}"
        for reference in references_of(function):
            self._add(reference.path)
            if isinstance(reference.value, str | PurePath):
                self.named.add(os.fspath(reference.value))
            is_standard = any(origin_of(owner) is Origin.PYTHON for owner, _ in reference.slots)
            if reference.value is os.environ or reference.value is os.getenv:
                self._add(_environment_read_by(function))
            elif reference.value is sys.argv or not (is_standard or _is_only_written(reference)):
                yield reference.value, reference.path

    def _module(self, module: ModuleType) -> Iterator[_Part]:
        if self._is_followed(module, module.__name__):
            names = sorted(name for name in vars(module) if not name.startswith("__"))
            self._add(names)
            yield from ((vars(module)[name], f"{module.__name__}.{name}") for name in names)

    def _class(self, kind: type) -> Iterator[_Part]:
        if not self._is_followed(kind, kind.__module__):
            return
        yield kind.__bases__, kind.__name__
        for name, attribute in sorted(vars(kind).items()):
            for part in functions_behind(attribute):
                is_method = type(part) is FunctionType and not name.startswith("__annotate")
                if is_method or not name.startswith(("__", "_abc_")):
                    self._add(name)
                    yield part, f"{kind.__name__}.{name}"

    def _object(self, value: Any, name: str) -> Iterator[_Part]:
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        if package in _SERVICES or is_generator(value):
            return
        if (contents := self._contents_of(value)) is not None:
            yield contents, name
        elif is_tensor(value):
            plain = value.detach().cpu().to_dense().contiguous()
            self._add(plain.dtype, tuple(plain.shape))
            yield plain.reshape(-1).view(sys.modules["torch"].uint8).numpy(), name
        elif issubclass(kind, io.IOBase) and isinstance(getattr(value, "name", None), str):
            yield value.name, name
        elif callable(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            yield from [(kind, name), (value.__wrapped__, name)]
        else:
            yield from self._pickled(value, name)

    def _pickled(self, value: Any, name: str) -> Iterator[_Part]:
        """What pickle would store of it."""
        import copyreg

        kind = type(value)
        try:
            reducer = copyreg.dispatch_table.get(kind)
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
            parts: list[Any] = [reduced] if isinstance(reduced, str) else list(reduced)
            parts[3:5] = [None if items is None else list(items) for items in parts[3:5]]
        except Exception:
            self.opaque.append(f"`{name}`, which holds a {kind.__module__}.{kind.__qualname__}")
            return
        yield kind, name
        yield from ((part, name) for part in parts)
