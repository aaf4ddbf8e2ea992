"""Module and class attributes set at run time, which a worker's fresh import would lack."""

import importlib
import operator
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from types import ModuleType
from typing import Any, NamedTuple

from .._compiler.introspection.digest import Digest
from .._compiler.introspection.generators import is_generator
from .._compiler.introspection.origins import is_users
from .._compiler.introspection.reachable import Reachable


class Setting(NamedTuple):
    module: str
    #: The names that lead from the module to a class, if the setting is a class's.
    classes: tuple[str, ...]
    name: str
    value: Any

    def apply(self) -> None:
        """Sets the attribute, unless it is equal already: it may be a sentinel that others hold."""
        with suppress(ImportError):  # then the function came by value, with its globals
            owner = reduce(getattr, self.classes, importlib.import_module(self.module))
            own = vars(owner).get(self.name, self)
            if is_generator(own) or Digest(own).text != Digest(self.value).text:
                setattr(owner, self.name, self.value)


def _slots(reachable: Reachable) -> Iterator[tuple[Any, str]]:
    for reference in reachable.references:
        yield from reference.slots
    for value in reachable.values:
        owners = value.__mro__ if issubclass(type(value), type) else [value]
        for owner in owners:
            if issubclass(type(owner), type | ModuleType) and is_users(owner):
                yield from ((owner, name) for name in sorted(reachable.names & vars(owner).keys()))


def _is_defined_by_import(value: Any, module: str, qualified: str) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.rpartition(".")[2] == qualified or not is_users(value)
    if hasattr(type(value), "__get__") and "." in qualified:
        return True
    home = operator.attrgetter("__module__", "__qualname__")
    with suppress(Exception):
        return bool(home(value) == (module, qualified))
    return False


def settings_of(work: Any) -> list[Setting]:
    found: dict[tuple[int, str], Setting] = {}
    for owner, name in _slots(Reachable(work)):
        is_class = isinstance(owner, type)
        module = owner.__module__ if is_class else owner.__name__
        classes = tuple(owner.__qualname__.split(".")) if is_class else ()
        is_importable = module != "__main__" and module in sys.modules and "<locals>" not in classes
        if not (is_importable and is_users(owner)) or name.startswith("__"):
            continue
        value = vars(owner).get(name, owner)
        if value is not owner and not _is_defined_by_import(
            value, module, ".".join([*classes, name])
        ):
            found[id(owner), name] = Setting(module, classes, name, value)
    return list(found.values())
