"""Draws from torch's default generator, which become draws from the row's stream.

Each takes arrays in place of tensors, so that a trace and a replay can share it.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.conversions import in_c_order
from ..._compiler.frontend.rules.loops import FLOAT32, FLOAT64, INT64
from ..._compiler.frontend.rules.python_builtins import python_number
from ..._compiler.frontend.state import Untraceable, assume
from ..._compiler.frontend.tracer import is_array, value_of
from ..._types.spec import DType
from ..generators.stream import INTERCEPTORS, Interceptor, Stream, TracedStream
from .creation import check_options, dtype_or
from .dtypes import default_float, is_shared, torch
from .sizes import SizeProxy, sizes_from
from .tensors import FUNCTIONS, METHODS, TensorProxy, array_of, tensor_of


def default_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _number(given: Any) -> Any:
    return given.item() if is_array(given) else python_number(given)


def _float_dtype(dtype: Any, options: dict[str, Any], default: DType | None = None) -> DType:
    check_options(**options)
    if (resolved := dtype_or(dtype, default or default_float())) not in (FLOAT32, FLOAT64):
        raise Untraceable(f"drawing floats of {resolved}")
    return resolved


def _shape(sizes: tuple[Any, ...], size: Any = None) -> tuple[Any, ...]:
    if (size is None) != bool(sizes):
        raise TypeError("a size must be given, once")
    return tuple(map(_number, sizes_from(sizes or (size,))))


def _noise(stream: Stream, shape: Any, dtype: DType) -> Any:
    return stream.sample("normal", shape, 0.0, 1.0).astype(dtype)


def _rand(stream: Stream, *sizes: Any, size: Any = None, dtype: Any = None, **options: Any) -> Any:
    return stream.unit(_shape(sizes, size), _float_dtype(dtype, options))


def _randn(stream: Stream, *sizes: Any, size: Any = None, dtype: Any = None, **options: Any) -> Any:
    return _noise(stream, _shape(sizes, size), _float_dtype(dtype, options))


def _like(draw: Any, stream: Stream, array: Any, *, dtype: Any = None, **options: Any) -> Any:
    return draw(stream, array.shape, _float_dtype(dtype, options, array.dtype))


def _randint(stream: Stream, *given: Any, dtype: Any = None, **named: Any) -> Any:
    given += tuple(named.pop(name) for name in ("low", "high", "size") if name in named)
    check_options(**named)
    low, high, size = given if len(given) == 3 else (0, *given)
    if dtype_or(dtype, INT64) != INT64 or not isinstance(size, tuple | list):
        raise Untraceable("`torch.randint` with this dtype or size")
    return stream.integers(_number(low), _number(high) - 1, _shape((size,)))


def _randperm(stream: Stream, n: Any, **options: Any) -> Any:
    check_options(**options)
    return stream.distinct(_number(n), _number(n))


def _uniform(stream: Stream, array: Any, low: Any = 0.0, to: Any = 1.0, /) -> Any:
    dtype, low, high = _float_dtype(None, {}, array.dtype), _number(low), _number(to)
    unit = checked(stream.unit(array.shape, dtype), low <= high, "from is above to")
    start, end = (unit.dtype.type(0) + bound for bound in (low, high))
    return unit * (end - start) + start


def _scaled(noise: Any, mean: Any, std: Any) -> Any:
    is_valid = (std >= 0).all() if is_array(std) else std >= 0
    return checked(noise, is_valid, "std is negative") * std + mean


def _fill_normal(stream: Stream, array: Any, mean: Any = 0.0, std: Any = 1.0) -> Any:
    noise = _noise(stream, array.shape, _float_dtype(None, {}, array.dtype))
    return _scaled(noise, _number(mean), _number(std))


def _normal(stream: Stream, mean: Any, std: Any = 1.0, size: Any = None, **options: Any) -> Any:
    if size is not None:
        return _scaled(_randn(stream, size=size, **options), _number(mean), _number(std))
    like, *others = filter(is_array, (mean, std))
    if options or any(other.dtype != like.dtype for other in others):
        raise Untraceable("`torch.normal` with these arguments")
    dtype, shape = _float_dtype(None, {}, like.dtype), np.add(mean, std).shape
    parameters = (each if is_array(each) else _number(each) for each in (mean, std))
    return _scaled(_noise(stream, shape, dtype), *parameters)


def _successes(stream: Stream, array: Any, p: Any = 0.5) -> Any:
    is_valid = (p >= 0) & (p <= 1)
    unit = stream.unit(array.shape)
    unit = checked(unit, is_valid.all() if is_array(p) else is_valid, "p is not a probability")
    return (unit < p).astype(array.dtype)


def _bernoulli(stream: Stream, array: Any) -> Any:
    _float_dtype(None, {}, array.dtype)
    return _successes(stream, array, array)


def _multinomial(stream: Stream, weights: Any, num_samples: Any, replacement: bool = False) -> Any:
    _float_dtype(None, {}, weights.dtype)
    count = checked(num_samples, num_samples > 0, "num_samples must be positive")
    return stream.weighted(weights.shape[0], count, weights, np.inf, replaces=replacement)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "bernoulli": _bernoulli,
    "multinomial": _multinomial,
    "normal": _normal,
    "rand": _rand,
    "rand_like": partial(_like, Stream.unit),
    "randint": _randint,
    "randn": _randn,
    "randn_like": partial(_like, _noise),
    "randperm": _randperm,
}
#: A name that ends with an underscore fills the tensor.
_METHODS: dict[str, Callable[..., Any]] = {
    "bernoulli": _bernoulli,
    "bernoulli_": _successes,
    "multinomial": _multinomial,
    "normal_": _fill_normal,
    "uniform_": _uniform,
}


def _traced_argument(given: Any) -> Any:
    if isinstance(given, tuple | list | SizeProxy):
        return tuple(map(_traced_argument, given))
    return array_of(given) if isinstance(given, TensorProxy) else given


def _trace(name: str, draw: Any, /, *args: Any, generator: Any = None, **kwargs: Any) -> Any:
    if generator is not None:
        raise Untraceable(f"`{name}` with a `generator`; only torch's default one compiles")
    stream = TracedStream(assume(default_generator))
    named = {key: _traced_argument(value) for key, value in kwargs.items()}
    drawn = draw(stream, *_traced_argument(args), **named)
    if not name.endswith("_"):
        return tensor_of(in_c_order(value_of(drawn)))
    array_of(args[0])[...] = drawn
    return args[0]


for _table, _draws in ((FUNCTIONS, _FUNCTIONS), (METHODS, _METHODS)):
    _table.update({name: partial(_trace, name, draw) for name, draw in _draws.items()})


def _real_argument(given: Any) -> Any:
    if isinstance(given, tuple | list):
        return tuple(map(_real_argument, given))
    if isinstance(given, torch().Tensor) and not is_shared(given.dtype):
        raise Untraceable(f"a tensor of {given.dtype}")
    return given.numpy() if isinstance(given, torch().Tensor) else given


def _replay(stream: Stream, name: str, draw: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    named = {key: _real_argument(value) for key, value in kwargs.items() if key != "generator"}
    drawn = torch().from_numpy(np.array(draw(stream, *_real_argument(args), **named)))
    return args[0].copy_(drawn) if name.endswith("_") else drawn


@cache
def _replay_mode() -> type:
    owners = (torch()._C._VariableFunctions, _FUNCTIONS), (torch().Tensor, _METHODS)
    draws = {getattr(owner, name): (name, own[name]) for owner, own in owners for name in own}

    class ReplayMode(torch().overrides.TorchFunctionMode):  # type: ignore[misc]
        def __init__(self, stream: Stream) -> None:
            super().__init__()
            self._stream = stream

        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            if function in draws and kwargs.get("generator") is None:
                try:
                    return _replay(self._stream, *draws[function], args, kwargs)
                except (Exception, Untraceable):  # only torch knows what these arguments give
                    pass
            return function(*args, **kwargs)

    return ReplayMode


INTERCEPTORS.append(Interceptor(default_generator, lambda stream: _replay_mode()(stream)))
