"""Finds the functions, classes, objects and containers through which code reaches some targets."""

import builtins
import dis
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from ..._compiler.frontend.allowlist import CACHED_FUNCTION
from ..._compiler.frontend.language.standard_library import is_dispatcher
from ..._compiler.frontend.proxies import cell_contents
from ..._compiler.frontend.source import nested_codes

_IMMUTABLE_TYPE = 1 << 8
_ATOMS = frozenset({bool, int, float, str, bytes, type(None)})
#: All the state of such an object is in its items and its fields.
_PLAIN_BASES = (object, SimpleNamespace, tuple, list, dict, OrderedDict, defaultdict)
#: What each of these is made from.
WRAPPED: dict[type, Callable[[Any], tuple[Any, ...]]] = {
    MethodType: lambda method: (method.__func__, method.__self__),
    staticmethod: lambda method: (method.__func__,),
    classmethod: lambda method: (method.__func__,),
    property: lambda field: (field.fget, field.fset, field.fdel),
}


def native_base(kind: type) -> Any:
    """The nearest class that was not written in Python."""
    return next(base for base in kind.__mro__ if base.__flags__ & _IMMUTABLE_TYPE)


def fields_of(instance: Any) -> dict[str, Any]:
    """Its `__dict__`, if it has one. Asking the object itself could run its code."""
    has_dict = type(instance).__dictoffset__
    return object.__getattribute__(instance, "__dict__") if has_dict else {}


def slots_of(instance: Any) -> Iterator[tuple[MemberDescriptorType, Any]]:
    for base in type(instance).__mro__:
        for slot in vars(base).values() if "__slots__" in vars(base) else ():
            if type(slot) is MemberDescriptorType:
                try:
                    yield slot, slot.__get__(instance)
                except AttributeError:  # it is not set
                    continue


def _data_in(value: Any) -> Iterable[Any]:
    if (kind := type(value)) in WRAPPED:
        return WRAPPED[kind](value)
    if kind is partial:
        return value.func, value.args, value.keywords
    if issubclass(kind, type):
        is_plain = native_base(kind) is type and native_base(value) in _PLAIN_BASES
        is_pythons = is_plain and native_base(value) is not value
        return [*value.__bases__, *vars(value).values()] if is_pythons else ()
    if (base := native_base(kind)) not in _PLAIN_BASES:
        return ()
    items = value if base in (tuple, list) else dict.values(value) if issubclass(base, dict) else ()
    if kind is base is not SimpleNamespace:
        return items
    return [kind, *items, *fields_of(value).values(), *(held for _, held in slots_of(value))]


class Routes:
    """Only the functions that have one of `codes` are looked into. Any module, cached function or
    dispatcher may lead to a target. But a function that names a module is judged by the attributes
    that it names."""

    def __init__(
        self, roots: Iterable[Any], codes: Iterable[CodeType], is_target: Callable[[Any], bool]
    ) -> None:
        self._codes = {each for code in codes for each in (code, *nested_codes(code))}
        self._is_target = is_target
        #: By id. Holding each value keeps its id from being reused.
        self._leading: dict[int, Any] = {}
        holders, waiting = self._search(roots)
        while waiting:
            if id(value := waiting.pop()) not in self._leading:
                self._leading[id(value)] = value
                waiting += holders[id(value)]

    def __contains__(self, value: Any) -> bool:
        return id(value) in self._leading

    def _search(self, roots: Iterable[Any]) -> tuple[dict[int, list[Any]], list[Any]]:
        """What holds each value, by its id; and the targets."""
        waiting = list({id(root): root for root in roots}.values())
        holders: dict[int, list[Any]] = {id(root): [] for root in waiting}
        targets = []
        while waiting:
            value = waiting.pop()
            is_opaque = type(value) in (ModuleType, CACHED_FUNCTION) or is_dispatcher(value)
            if is_opaque or self._is_target(value):
                targets.append(value)
                continue
            for part in self._named_by(value) if type(value) is FunctionType else _data_in(value):
                if type(part) not in _ATOMS:
                    waiting += [part] * (id(part) not in holders)
                    holders.setdefault(id(part), []).append(value)
        return holders, targets

    def _named_by(self, function: FunctionType) -> Iterator[Any]:
        is_generated = function.__code__.co_filename == "<string>"  # as for a dataclass
        if function.__code__ not in self._codes and not is_generated:
            return
        codes = [function.__code__, *nested_codes(function.__code__)]
        names = {name for code in codes for name in code.co_names}
        if any(dis.opmap["IMPORT_NAME"] in code.co_code[::2] for code in codes):
            yield builtins  # whose `__import__` can give any module
        waiting = [function.__globals__.get(name) for name in names]
        waiting += map(cell_contents, function.__closure__ or ())
        waiting += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        opened = set()
        while waiting:
            value = waiting.pop()
            if type(value) is not ModuleType or "getattr" in names or self._is_target(value):
                yield value
            elif value not in opened:
                opened.add(value)
                waiting += map(vars(value).get, names)
