"""Lets Python code run as usual, but see substitutes for some values, on one thread.

Whatever is on a route to such a value is copied. Everything else is the real thing, so any code
works and has its effects. What it assigns to a copy is written back to the original.
"""

import builtins
import sys
from abc import ABCMeta
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from functools import partial, wraps
from operator import is_
from types import CellType, FunctionType, ModuleType
from typing import Any

from ..._compiler.frontend.allowlist import CACHED_FUNCTION
from ..._compiler.frontend.language.standard_library import is_dispatcher
from ..._compiler.frontend.proxies import MISSING, cell_contents
from .routes import WRAPPED, Routes, fields_of, native_base, slots_of

#: Python reads these from a function's globals without calling `__missing__`.
_MODULE_NAMES = ("__name__", "__package__", "__spec__", "__loader__", "__file__")


def _do_nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _subclass(kind: type, *more_bases: type) -> Any:
    """It has the same name, and runs none of the hooks by which libraries register classes."""
    hooks = {"__slots__": (), "__init_subclass__": _do_nothing}
    if hasattr(kind, "__del__"):  # a copy must not release what the original holds
        hooks["__del__"] = _do_nothing
    names = {"__slots__": (), "__module__": kind.__module__, "__qualname__": kind.__qualname__}
    new = ABCMeta.__new__ if isinstance(kind, ABCMeta) else type.__new__
    return new(type(kind), kind.__name__, (type("Hooks", (), hooks), kind, *more_bases), names)


class _Globals(dict[str, Any]):
    """Reads through to the real ones, and so holds only what is assigned."""

    def __init__(self, real: dict[str, Any], convert: Callable[[Any], Any]) -> None:
        super().__init__({name: real[name] for name in _MODULE_NAMES if name in real})
        self._real, self._convert = real, convert

    def __missing__(self, name: str) -> Any:
        return self._convert(self._real[name])


def _module_view(module: ModuleType, convert: Callable[[Any], Any]) -> ModuleType:
    view = ModuleType(module.__name__)
    vars(view)["__getattr__"] = lambda name: convert(getattr(module, name))
    return view


class Substitution:
    """`substitute` gives what stands for a value, or None if nothing does."""

    def __init__(self, routes: Routes, substitute: Callable[[Any], Any]) -> None:
        self._routes, self._substitute = routes, substitute
        #: By the id of the original, and by that of the copy. Each keeps the other's keys alive.
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}
        self._write_backs: list[Callable[[], None]] = []
        self._builtins = vars(builtins) | {"__import__": self._import, "super": self._super}

    def of(self, value: Any) -> Any:
        if id(value) in self._copies:
            return self._copies[id(value)]
        if (found := self._substitute(value)) is not None:
            return self._keep(value, found)
        if type(value) is ModuleType:
            self._watch(vars(view := _module_view(value, self.of)), vars(value))
            return self._keep(value, view)
        return self._copy(value) if value in self._routes else value

    def original(self, value: Any) -> Any:
        return self._originals.get(id(value), value)

    def finish(self) -> None:
        while self._write_backs:
            self._write_backs.pop()()

    def _keep(self, value: Any, copy: Any) -> Any:
        self._originals[id(copy)] = value
        return self._copies.setdefault(id(value), copy)

    def _watch(self, copy: Mapping[Any, Any], real: Any) -> None:
        """`real` is a dict, or the class whose attributes `copy` overrides."""
        before = dict(copy)
        is_class = isinstance(real, type)
        assign, delete = (setattr, delattr) if is_class else (type(real).__setitem__, dict.pop)

        def write_back() -> None:
            for key, value in copy.items():
                if before.pop(key, MISSING) is not value:
                    assign(real, key, self.original(value))
            for key in before:
                delete(real, key)

        self._write_backs.append(write_back)

    def _watch_list(self, copy: list[Any], real: list[Any]) -> None:
        before = list(copy)

        def write_back() -> None:
            if len(copy) != len(before) or not all(map(is_, copy, before)):
                real[:] = map(self.original, copy)

        self._write_backs.append(write_back)

    def _import(self, *args: Any, **kwargs: Any) -> Any:
        return self.of(__import__(*args, **kwargs))

    def _super(self, *args: Any) -> Any:
        """A class follows its copy among the bases, and both have to be passed over."""
        if not args:
            caller = sys._getframe(1)
            args = caller.f_locals["__class__"], caller.f_locals[caller.f_code.co_varnames[0]]
        return super(self.original(args[0]), *args[1:])

    def _copy(self, value: Any) -> Any:
        if (kind := type(value)) is CACHED_FUNCTION:
            return self._keep(value, self._cached(value))
        if is_dispatcher(value):
            return self._keep(value, self._dispatcher(value))
        if kind is FunctionType:
            return self._function(value)
        if kind in WRAPPED:
            return self._keep(value, kind(*map(self.of, WRAPPED[kind](value))))
        if kind is partial:
            function, args, keywords = map(self.of, (value.func, value.args, value.keywords))
            return self._keep(value, partial(function, *args, **keywords))
        return self._class(value) if issubclass(kind, type) else self._instance(value)

    def _cached(self, real: Any) -> Any:
        return wraps(real)(
            lambda *args, **kwargs: self.of(real(*map(self.original, args), **kwargs))
        )

    def _dispatcher(self, real: Any) -> Any:
        def call(first: Any, /, *args: Any, **kwargs: Any) -> Any:
            return self.of(real.dispatch(first.__class__))(first, *args, **kwargs)

        return wraps(real)(call)

    def _globals(self, real: dict[str, Any]) -> Any:
        if id(real) not in self._copies:
            self._keep(real, copy := _Globals(real, self.of))
            copy["__builtins__"] = self._builtins
            copy["__warningregistry__"] = real.setdefault("__warningregistry__", {})
            self._watch(copy, real)
        return self._copies[id(real)]

    def _function(self, real: FunctionType) -> FunctionType:
        shared = real.__closure__ or ()
        contents = list(map(cell_contents, shared))
        are_own = [type(held) is ModuleType or held in self._routes for held in contents]
        cells = tuple(CellType() if is_own else cell for cell, is_own in zip(shared, are_own))
        copy = FunctionType(real.__code__, self._globals(real.__globals__), closure=cells)
        self._keep(real, copy)
        for cell, held, is_own in zip(cells, contents, are_own):
            if is_own:
                cell.cell_contents = self.of(held)
        copy.__name__, copy.__qualname__ = real.__name__, real.__qualname__
        copy.__defaults__ = tuple(map(self.of, real.__defaults__ or ()))
        copy.__kwdefaults__ = {k: self.of(v) for k, v in (real.__kwdefaults__ or {}).items()}
        copy.__dict__ = vars(real)
        return copy

    def _class(self, real: type) -> Any:
        """The copy of each base comes just before that base, so `super()` finds it."""
        bases = [self.of(base) for base in real.__bases__ if base in self._routes]
        if id(real) not in self._copies:  # a base's attributes may have led back here
            self._keep(real, copy := _subclass(real, *bases))
            for name, value in list(vars(real).items()):
                if value in self._routes:
                    type.__setattr__(copy, name, self.of(value))
            self._watch(vars(copy), real)
        return self._copies[id(real)]

    def _instance(self, real: Any) -> Any:
        kind, base = self.of(type(real)), native_base(type(real))
        if id(real) in self._copies:  # it is an attribute of its class
            return self._copies[id(real)]
        if kind is type(real) and hasattr(kind, "__del__"):
            kind = _subclass(kind)
        items = [map(self.of, real)] if base is tuple else []
        self._keep(real, copy := base.__new__(kind, *items))
        if base is list:
            list.extend(copy, map(self.of, real))
            self._watch_list(copy, real)
        elif base in (dict, OrderedDict, defaultdict):
            factory = [real.default_factory] if base is defaultdict else []
            base.__init__(copy, *factory, {key: self.of(item) for key, item in real.items()})
            self._watch(copy, real)
        for slot, held in slots_of(real):
            slot.__set__(copy, self.of(held))
        fields = fields_of(copy)
        fields.update({name: self.of(held) for name, held in fields_of(real).copy().items()})
        self._watch(fields, fields_of(real))
        return copy
