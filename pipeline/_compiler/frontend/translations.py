"""The registry of translations: what a trace calls in place of another library's function."""

from collections.abc import Callable
from typing import Any

#: It gets the arguments as traced code holds them, so as tracers and proxies, and answers in kind.
Translation = Callable[..., Any]
#: Given a function, a bound method or a class. It must match by identity or by exact type, so that
#: a subclass or a patched function is not translated, and must run none of the user's code.
Translator = Callable[[Any], Translation | None]

_translators: list[Translator] = []


def translator(find: Translator) -> Translator:
    _translators.append(find)
    return find


def translation_of(function: Any) -> Translation | None:
    return next(filter(None, (find(function) for find in _translators)), None)
