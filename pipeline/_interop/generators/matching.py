"""Recognises the methods of `Generator`, `RandomState` and `Random`, and those that make one.

The functions in `np.random` and `random` are such methods, of a global generator.
"""

import sys
from types import BuiltinMethodType, MethodType
from typing import Any, NamedTuple

from .numpy_draws import GeneratorDraws, RandomStateDraws
from .python_draws import RandomDraws
from .stream import Draws

_LEGACY = "numpy.random.mtrand"
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _loaded(module: str, name: str) -> Any:
    """None if the module has not been imported, so that nothing can be from it."""
    return getattr(sys.modules.get(module), name, None)


def draws_for(generator: Any) -> type[Draws] | None:
    kind = type(generator)
    if kind is _loaded("random", "Random"):
        is_patched = vars(generator).keys() - {"gauss_next"} or "random" in vars(kind)
        return None if is_patched else RandomDraws
    if kind is _loaded("numpy.random._generator", "Generator"):
        bits = type(generator.bit_generator)
        is_known = any(bits is _loaded("numpy.random", name) for name in _BIT_GENERATORS)
        return GeneratorDraws if is_known else None
    return RandomStateDraws if kind is _loaded(_LEGACY, "RandomState") else None


def _is_original(method: Any) -> bool:
    """Whether it is the function that the generator's own module defined."""
    if type(method) is BuiltinMethodType:
        return True
    home = vars(sys.modules[type(method.__self__).__module__])
    is_function = type(method.__func__).__name__ in ("function", "cython_function_or_method")
    return is_function and method.__func__.__globals__ is home


class Draw(NamedTuple):
    """A generator's method that has a translation."""

    kind: type[Draws]
    generator: object
    name: str


def as_draw(function: Any) -> Draw | None:
    if type(function) in (MethodType, BuiltinMethodType):
        kind = draws_for(function.__self__)
        if kind and _is_original(function) and kind.translates(function.__name__):
            return Draw(kind, function.__self__, function.__name__)
    elif callable(function) and any(function is _loaded(_LEGACY, n) for n in ("sample", "ranf")):
        return Draw(RandomStateDraws, _loaded(_LEGACY, "_rand"), "random")
    return None


def kind_made_by(function: Any) -> type[Draws] | None:
    makers = (
        (_loaded("numpy.random._generator", "default_rng"), GeneratorDraws),
        (_loaded(_LEGACY, "RandomState"), RandomStateDraws),
        (_loaded("random", "Random"), RandomDraws),
    )
    return next((kind for maker, kind in makers if maker and function is maker), None)
