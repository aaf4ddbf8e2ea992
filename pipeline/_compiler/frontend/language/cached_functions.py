"""Functions from `functools.cache` and `lru_cache`. The real one is called, so its cache counts."""

import gc
from functools import partial
from itertools import count
from types import FunctionType
from typing import Any

from .. import allowlist
from ..assignments import current_assignments
from ..errors import is_genuine
from ..proxies import Proxy
from ..rules.pure_calls import always_called, placeholder_for, quick_call
from ..rules.samples import leaves_of
from ..state import PathRaises, Untraceable, this_path
from ..tracer import Tracer, contains_tracer, dtype_of, is_array
from . import messages
from .objects import Admitter
from .reflection import type_of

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
    try:
        traced = sandbox.admit(function.__wrapped__)(*args, **kwargs)
    except Exception as error:
        if is_genuine(error):
            raise PathRaises from None  # the cache may have a result all the same
        raise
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


def _is_exact_key(value: Any) -> bool:
    """Not a float, of which 0.0 and -0.0 are one key."""
    return type(value) is Tracer and not is_array(value) and dtype_of(value).kind in "biuO"


def _check_order(function: Any, arguments: Any, is_on_data: bool) -> None:
    """Calls on data may be reordered. That matters if one key has two types, as 1 and 1.0 have."""
    calls = this_path().context.cached_calls.setdefault(function, set())
    calls.add((tuple(map(type_of, leaves_of(arguments))), is_on_data))
    types, are_on_data = zip(*calls)
    if any(are_on_data) and len(set(types)) > 1:
        raise Untraceable("a cached function of the data, whose arguments' types vary")


def _is_captured(argument: Any) -> bool:
    return isinstance(argument, Proxy) and argument._traced_is_real and not argument._traced_holds


def call_cached(sandbox: Admitter, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function from `functools.cache` or `lru_cache`."""
    parts = (*args, *kwargs.values())
    are_scalars = (messages.is_concrete(x) or _is_exact_key(x) for x in parts)
    is_on_data = contains_tracer(parts) and all(are_scalars)
    _check_order(function, parts, is_on_data)
    if is_on_data:
        return _call_on_data(sandbox, function, args, kwargs)
    real = tuple(a._traced_real if _is_captured(a) else a for a in args)
    given = (*(a for a in args if not _is_captured(a)), *kwargs.values())
    if not messages.is_concrete(given) or any(map(_has_own_hash, real)):
        raise Untraceable("a cached function of an object, or of a float from the data")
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
