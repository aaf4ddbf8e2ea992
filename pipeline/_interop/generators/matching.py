"""Recognises the methods of `Generator`, `RandomState` and `Random`, and those that make one.

The functions in `np.random` and `random` are such methods, of a global generator.
"""

import sys
from functools import partial
from types import BuiltinMethodType, MethodType
from typing import Any

from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.state import Untraceable, current_path
from ..._compiler.frontend.translations import Translation, translator
from .numpy_draws import GeneratorDraws, RandomStateDraws
from .python_draws import RandomDraws
from .stream import UNSEEDED, Draws, Stream

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def _loaded(module: str, name: str) -> Any:
    """None if the module has not been imported, so that nothing can be from it."""
    return getattr(sys.modules.get(module), name, None)


def _draws_for(generator: Any) -> type[Draws] | None:
    kind = type(generator)
    if kind is _loaded("random", "Random"):
        is_patched = vars(generator).keys() - {"gauss_next"} or "random" in vars(kind)
        return None if is_patched else RandomDraws
    if kind is _loaded("numpy.random._generator", "Generator"):
        bits = type(generator.bit_generator)
        is_known = any(bits is _loaded("numpy.random", name) for name in _BIT_GENERATORS)
        return GeneratorDraws if is_known else None
    return RandomStateDraws if kind is _loaded("numpy.random.mtrand", "RandomState") else None


def _is_original(method: Any) -> bool:
    """Whether it is the function that the generator's own module defined."""
    if type(method) is BuiltinMethodType:
        return True
    home = vars(sys.modules[type(method.__self__).__module__])
    is_function = type(method.__func__).__name__ in ("function", "cython_function_or_method")
    return is_function and method.__func__.__globals__ is home


def _call(kind: type[Draws], generator: object, name: str, /, *args: Any, **kwargs: Any) -> Any:
    stream = Stream(generator)
    try:
        return getattr(kind(stream), name)(*args, **kwargs)
    except (Exception, Untraceable) as error:
        if current_path() is not None:
            problem = f"`{name}` has no native form for these arguments: {error}"
            raise error if isinstance(error, Untraceable) else Untraceable(problem) from None
    # The row is being replayed. Only the original knows what these arguments raise, or give.
    return getattr(kind.original(stream.seed()), name)(*args, **kwargs)


def _method(kind: type[Draws], generator: object, name: str) -> Translation | None:
    is_translated = not name.startswith("_") and hasattr(kind, name) and not hasattr(Draws, name)
    return partial(_call, kind, generator, name) if is_translated else None


def _unseeded_method(kind: type[Draws], real: Any, name: str) -> Proxy:
    call = _method(kind, UNSEEDED, name)
    return Proxy(getattr(real, name), f"{type(real).__module__}.{name}", call=call)


def _new_generator(kind: type[Draws], /, *args: Any, **kwargs: Any) -> Any:
    if len(args) + len(kwargs) > 1 or kwargs.keys() - {"x" if kind is RandomDraws else "seed"}:
        raise Untraceable("a new generator with these arguments")
    seed = next(iter((*args, *kwargs.values())), None)
    if seed is None:
        real = kind.original(None)
        return Proxy(real, "a new generator", read=partial(_unseeded_method, kind, real))
    if kind is GeneratorDraws and isinstance(seed, Proxy) and _draws_for(seed._traced_real) is kind:
        return seed
    raise Untraceable("seeding a generator asks for its own sequence; make it outside the function")


@translator
def translation_of_draw(function: Any) -> Translation | None:
    is_method = type(function) in (MethodType, BuiltinMethodType)
    if is_method and (kind := _draws_for(function.__self__)) and _is_original(function):
        return _method(kind, function.__self__, function.__name__)
    legacy = "numpy.random.mtrand"
    if function is _loaded(legacy, "sample") or function is _loaded(legacy, "ranf"):
        return _method(RandomStateDraws, _loaded(legacy, "_rand"), "random")
    makers = (
        (_loaded("numpy.random._generator", "default_rng"), GeneratorDraws),
        (_loaded(legacy, "RandomState"), RandomStateDraws),
        (_loaded("random", "Random"), RandomDraws),
    )
    return next((partial(_new_generator, kind) for made, kind in makers if function is made), None)
