"""The registry of translations: what a trace calls in place of another library's function."""

from collections.abc import Callable
from typing import Any

#: It gets the arguments as traced code holds them, so as tracers and proxies, and answers in kind.
Translation = Callable[..., Any]
#: Given a function, a bound method or a class. It must match by identity or by exact type, so that
#: a subclass or a patched function is not translated, and must run none of the user's code.
Translator = Callable[[Any], Translation | None]
#: Given the sandbox and a captured object, it gives the stand-in, or None. The same rules hold.
Adapter = Callable[[Any, Any], Any]

_translators: list[Translator] = []
_adapters: list[Adapter] = []


def translator(find: Translator) -> Translator:
    _translators.append(find)
    return find


def translation_of(function: Any) -> Translation | None:
    return next(filter(None, (find(function) for find in _translators)), None)


def adapter(find: Adapter) -> Adapter:
    _adapters.append(find)
    return find


def stand_in_for(sandbox: Any, value: Any) -> Any:
    found = (find(sandbox, value) for find in _adapters)
    return next((each for each in found if each is not None), None)
