"""Translations of functions that other libraries write in Python, for the versions that we know."""

import re
import sys
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

from .._compiler.frontend.proxies import FunctionProxy
from .._compiler.frontend.sandbox import Sandbox
from .._compiler.frontend.translations import Translation, adapter

F = TypeVar("F", bound=Callable[..., Any])

#: The first version, and the first that is too new. Pillow's minor releases may change pixels.
_VERSIONS = {
    "PIL": ((10, 0), (13, 2)),
    "timm": ((1, 0), (1, 2)),
    "torch": ((2, 4), (3, 0)),
    "torchvision": ((0, 19), (0, 30)),
}
_translations: dict[tuple[str, str], Translation] = {}


def version_of(package: str) -> tuple[int, ...]:
    """Empty unless it has been imported."""
    version = getattr(sys.modules.get(package), "__version__", "")
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def is_known(package: str) -> bool:
    if package not in _VERSIONS:
        return package in sys.stdlib_module_names
    first, too_new = _VERSIONS[package]
    return first <= version_of(package) < too_new


class Original(NamedTuple):
    """The function that a translation stands for. Calling it traces its own code."""

    sandbox: Sandbox
    function: Any

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.sandbox.call_copy(self.function, *args, **kwargs)

    def read_global(self, name: str) -> Any:
        return self.sandbox.bind(name, partial(self.function.__globals__.get, name))


def translates(module: str, *names: str) -> Callable[[F], F]:
    """The translation takes an `Original`, and then the function's arguments.

    It goes by where the code was written, which a wrapper or a patch cannot imitate by accident.
    """

    def register(translation: F) -> F:
        _translations.update({(module, name): translation for name in names})
        return translation

    return register


@adapter
def _find(sandbox: Sandbox, value: Any) -> FunctionProxy | None:
    if type(value) is not FunctionType:
        return None
    module, name = value.__globals__.get("__name__"), value.__code__.co_qualname
    if (module, name) not in _translations or not is_known(str(module).partition(".")[0]):
        return None
    sandbox.assume(partial(getattr, value, "__code__"))
    call = partial(_translations[module, name], Original(sandbox, value))  # type: ignore[index]
    return FunctionProxy(value, f"{module}.{name}", call=call)
