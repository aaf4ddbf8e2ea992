"""Functions from `functools.cache` and `lru_cache`. The real one is called, so its cache counts."""

import gc
from functools import partial
from itertools import count
from types import FunctionType
from typing import Any

from .. import allowlist
from ..assignments import current_assignments
from ..proxies import Proxy
from ..rules.pure_calls import always_called, placeholder_for, quick_call
from ..rules.samples import leaves_of
from ..state import Untraceable, this_path
from ..tracer import Tracer, contains_tracer, is_array
from . import messages
from .objects import Admitter

_DIFFERS = "a cached function whose result may differ from row to row"


def _is_cached(function: Any, args: tuple[Any, ...]) -> bool:
    """Whether a call is sure to find its result. Only the garbage collector can see the cache."""
    key = args[0] if len(args) == 1 and type(args[0]) in (int, str) else args
    caches = (each for each in gc.get_referents(function) if type(each) is dict)
    size, is_typed = function.cache_info().currsize, function.cache_parameters()["typed"]
    own = vars(function)
    return not is_typed and any(c is not own and len(c) == size and key in c for c in caches)


def _effects() -> tuple[object, ...]:
    """It changes when traced code draws, or uses what the function assigns."""
    assignments = current_assignments()
    return this_path().draws, assignments and assignments.uses


def _progress() -> tuple[object, ...]:
    """It changes when traced code does anything that depends on the row."""
    return *_effects(), this_path().stays_native, len(this_path().decisions)


def _call_on_data(sandbox: Admitter, function: Any, args: Any, kwargs: Any) -> Any:
    """Each row makes the call. A trace of the function proves it pure, and gives its types."""
    before, numbers, name = _effects(), count(), function.__wrapped__.__name__
    traced = sandbox.admit(function.__wrapped__)(*args, **kwargs)
    if _effects() != before:
        raise Untraceable(_DIFFERS)

    def template(part: Any) -> Any:
        if type(part) is tuple:
            return tuple(map(template, part))
        if not isinstance(part, Tracer | int | float | str | bytes):
            raise Untraceable(f"a cached function of the data that gives a {type(part).__name__}")
        return placeholder_for(part, next(numbers), name, order=0)

    result = always_called(quick_call(function, name, args, kwargs, template(traced)))
    for leaf in filter(is_array, leaves_of(result)):
        leaf._traced_storage.freeze("an array from a cache")
    return result


def call_cached(sandbox: Admitter, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function from `functools.cache` or `lru_cache`."""
    parts = (*args, *kwargs.values())
    are_scalars = (
        messages.is_concrete(x) or (type(x) is Tracer and not is_array(x)) for x in parts
    )
    if contains_tracer(parts) and all(are_scalars):
        return _call_on_data(sandbox, function, args, kwargs)
    real = tuple(
        a._traced_real if isinstance(a, Proxy) and not a._traced_holds else a for a in args
    )
    given = (*(a for a in args if not isinstance(a, Proxy) or a._traced_holds), *kwargs.values())
    if not messages.is_concrete(given) or any(map(_has_own_hash, real)):
        raise Untraceable("a cached function of an object")
    if kwargs or not _is_cached(function, real):
        before = _progress()
        try:
            sandbox.admit(function.__wrapped__)(*args, **kwargs)  # which proves it pure
        except Untraceable:
            sandbox.assume(partial(_is_cached, function, real))  # it will do once Python has run it
            raise
        if _progress() != before:
            raise Untraceable(_DIFFERS)
    result = function(*real, **kwargs)
    if not kwargs:
        sandbox.assume(lambda: function(*real) if _is_cached(function, real) else None)
    return sandbox.admit(result)


def _has_own_hash(value: Any) -> bool:
    hash_ = allowlist.class_attribute(type(value), "__hash__")
    return type(hash_) is FunctionType and not allowlist.is_constant(value)
