"""Runs a compiled function in Python for one row, with the draws that native code gives that row.

If a row that fell back drew again, whatever draws lead to an error would become rarer.
"""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from types import CodeType
from typing import Any

from ..._compiler.frontend.guards import Guard
from ..._compiler.frontend.state import Untraceable
from .matching import Draw, as_draw, draws_for, kind_made_by
from .routes import Routes
from .stream import INTERCEPTORS, Interceptor, ReplayedStream
from .substitution import Substitution


def _is_source_of_draws(value: Any) -> bool:
    is_module = value is sys.modules.get("random") or value is sys.modules.get("numpy.random")
    return bool(is_module or draws_for(value) or as_draw(value) or kind_made_by(value))


class _Generator:
    """Stands for a generator, and passes for one in `isinstance`."""

    def __init__(self, real: Any, convert: Callable[[Any], Any]) -> None:
        self._real, self._convert = real, convert

    def __getattribute__(self, name: str) -> Any:
        own = object.__getattribute__(self, "__dict__")
        found = getattr(own["_real"], name)
        return found if name == "__class__" else own["_convert"](found)


class _Maker:
    """Stands for `default_rng`, or for a class of generators."""

    def __init__(self, real: Any, substitution: Substitution) -> None:
        self._real, self._substitution = real, substitution

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __instancecheck__(self, value: Any) -> bool:
        return isinstance(value, self._real)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        original = self._substitution.original
        made = self._real(*map(original, args), **{k: original(v) for k, v in kwargs.items()})
        seeds = [original(seed) for seed in (*args, *kwargs.values())]
        is_seeded = any(seed is not None and seed is not made for seed in seeds)
        return made if is_seeded else self._substitution.of(made)


class _Row:
    def __init__(self, routes: Routes, key: int) -> None:
        self._stream: ReplayedStream | None = ReplayedStream(key)
        self._substitution = Substitution(routes, self._substitute)

    def run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return self._substitution.of(function)(*arguments)
        finally:
            self._stream = None
            self._substitution.finish()

    def _substitute(self, value: Any) -> Any:
        if draws_for(value):
            return _Generator(value, self._substitution.of)
        if not callable(value):
            return None
        if draw := as_draw(value):
            return partial(self._draw, draw)
        return _Maker(value, self._substitution) if kind_made_by(value) else None

    def _draw(self, draw: Draw, /, *args: Any, **kwargs: Any) -> Any:
        generator = draw.generator
        if (stream := self._stream) is not None:  # unless an inner dataset has outlived the row
            try:
                return getattr(draw.kind(stream), draw.name)(*args, **kwargs)
            except (Exception, Untraceable):  # only the original knows what these arguments give
                generator = draw.kind.original(stream.seed())
        return getattr(generator, draw.name)(*args, **kwargs)


class Replay:
    """Takes the key of the row's translated draws, and then the function's arguments."""

    def __init__(self, function: Callable[..., Any], guard: Guard) -> None:
        self._function, self._guard = function, guard

    @cached_property
    def _routes(self) -> Routes:
        codes = [value for value in self._guard.values if type(value) is CodeType]
        return Routes([self._function, *self._guard.values], codes, _is_source_of_draws)

    @cached_property
    def _interceptors(self) -> list[Interceptor]:
        read = set(map(id, self._guard.values)) - {id(None)}
        return [each for each in INTERCEPTORS if id(each.generator()) in read]

    @cached_property
    def _needs_substitutes(self) -> bool:
        return not self._interceptors or any(map(_is_source_of_draws, self._guard.values))

    def __call__(self, key: int, /, *arguments: Any) -> Any:
        with ExitStack() as stack:
            for each in self._interceptors:
                stack.enter_context(each.replaying(ReplayedStream(key)))
            if not self._needs_substitutes:
                return self._function(*arguments)
            return _Row(self._routes, key).run(self._function, arguments)
