"""Elementwise operations, with torch's promotion."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.rules.loops import BOOL, FLOAT16, cast
from ..._compiler.frontend.rules.writes import may_share_memory, overwrite
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import Kind, dtype_of, value_of, wrap
from ..._types.spec import DType
from .creation import cast_to
from .dtypes import category, default_float, promote
from .tensors import (
    METHODS,
    TensorProxy,
    array_of,
    as_number,
    dtype_in,
    function,
    function_and_method,
    method,
    tensor_of,
)


def _operand(given: Any) -> Any:
    return given if isinstance(given, TensorProxy) else as_number(given)


def _result_type(operands: list[Any]) -> DType:
    """Tensors with axes decide, then those with none, then numbers. A later group matters only if
    its category is higher."""
    groups: list[list[DType]] = [[], [], []]
    for each in operands:
        if isinstance(each, TensorProxy):
            groups[not array_of(each).ndim].append(dtype_in(each))
        else:
            groups[2].append(default_float() if dtype_of(each).kind == "f" else dtype_of(each))
    return max((reduce(promote, group) for group in groups if group), key=category)


def promoted(*given: Any, to_float: bool = False) -> list[Any]:
    """Arrays of one dtype. An integer that does not fit wraps, as in torch."""
    operands = list(map(_operand, given))
    dtype = _result_type(operands)
    if to_float and dtype.kind != "f":
        dtype = default_float()
    if dtype == FLOAT16:
        raise Untraceable("computing on a float16 tensor; convert it last")
    return [
        array_of(cast_to(each, dtype))
        if isinstance(each, TensorProxy)
        else wrap(cast(value_of(each), dtype), Kind.ARRAY)
        for each in operands
    ]


def _apply(ufunc: Any, kinds: str, /, *given: Any) -> TensorProxy:
    """Integers become floats, if `kinds` has only those."""
    array_of(next((each for each in given if isinstance(each, TensorProxy)), None))
    arrays = promoted(*given, to_float=kinds == "f")
    if arrays[0].dtype.kind not in kinds:
        raise TypeError(f"torch has no such operation on {arrays[0].dtype}")
    return tensor_of(ufunc(*arrays))


def _dividing(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    def divide(left: Any, right: Any) -> Any:
        if right.dtype.kind != "f":
            right = checked(right, (right != 0).all(), "ZeroDivisionError")
        return ufunc(left, right)

    return divide


def _sum(ufunc: np.ufunc, left: Any, other: Any, *, alpha: Any = 1) -> TensorProxy:
    operands = _operand(left), _operand(other)
    if ufunc is np.subtract and BOOL in (_result_type([each]) for each in operands):
        raise TypeError("torch does not subtract bools")
    if type(alpha) is int and alpha == 1:
        return _apply(ufunc, "biuf", left, other)
    first, second = promoted(left, other)
    if first.dtype.kind != "f":
        raise Untraceable("`alpha` with integers")
    # torch rounds only once, and float64 holds the product of two float32 exactly.
    factor = promoted(tensor_of(first), alpha)[1].astype(np.float64)
    return tensor_of(ufunc(first, second * factor).astype(first.dtype))


def _add_product(
    ufunc: np.ufunc, input: Any, tensor1: Any, tensor2: Any, *, value: Any = 1
) -> TensorProxy:
    base, left, right = promoted(input, tensor1, tensor2)
    if base.dtype.kind != "f":
        raise Untraceable("`addcmul` or `addcdiv` of integers")
    return tensor_of(base + ufunc(left * promoted(tensor_of(base), value)[1], right))


def _divide(left: Any, other: Any, *, rounding_mode: str | None = None) -> TensorProxy:
    if rounding_mode == "floor":
        return _apply(_dividing(np.floor_divide), "iuf", left, other)
    if rounding_mode is not None:
        raise Untraceable(f"`rounding_mode={rounding_mode!r}`")
    return _apply(np.true_divide, "f", left, other)


def _power(base: Any, exponent: Any) -> TensorProxy:
    if type(exponent) is int and exponent in (2, 3):
        return _apply(lambda x: reduce(np.multiply, [x] * exponent), "iuf", base)
    is_natural = type(exponent) is int and 0 <= exponent < 64
    if not is_natural and promoted(base, exponent)[0].dtype.kind != "f":
        raise Untraceable("a power of integers, unless by a small constant")
    if type(exponent) is float and exponent in (0.5, -0.5):  # which differs for -0 and -inf
        return _apply(lambda x: np.sqrt(x) if exponent > 0 else 1 / np.sqrt(x), "f", base)
    return _apply(np.power, "iuf", base, exponent)


def _rounded(ufunc: np.ufunc, array: Any) -> Any:
    return ufunc(array) if array.dtype.kind == "f" else array.copy(order="K")


def _clamp(tensor: Any, min: Any = None, max: Any = None) -> TensorProxy:
    steps = [(f, bound) for f, bound in ((np.maximum, min), (np.minimum, max)) if bound is not None]
    array, *bounds = promoted(tensor, *(bound for _, bound in steps))
    if not steps or array.dtype == BOOL:
        raise TypeError("clamp needs a bound, and numbers")
    for (ufunc, given), bound in zip(steps, bounds):
        if array.dtype.kind != "f" and not isinstance(given, TensorProxy):
            bound = checked(bound, bound == as_number(given), "a bound does not fit")
        array = ufunc(array, bound)
    return tensor_of(array)


def _of_tensors(ufunc: np.ufunc, left: Any, other: Any) -> TensorProxy:
    array_of(left), array_of(other)
    return _apply(ufunc, "biuf", left, other)


_OPERATIONS: dict[str, Callable[..., TensorProxy]] = {
    "add": partial(_sum, np.add),
    "sub": partial(_sum, np.subtract),
    "mul": partial(_apply, np.multiply, "biuf"),
    "div": _divide,
    "true_divide": partial(_apply, np.true_divide, "f"),
    "floor_divide": partial(_divide, rounding_mode="floor"),
    "remainder": partial(_apply, _dividing(np.remainder), "iuf"),
    "fmod": partial(_apply, _dividing(np.fmod), "iuf"),
    "addcmul": partial(_add_product, np.multiply),
    "addcdiv": partial(_add_product, np.divide),
    "pow": _power,
    "square": partial(_power, exponent=2),
    "neg": partial(_apply, np.negative, "iuf"),
    "abs": partial(_apply, np.abs, "iuf"),
    "reciprocal": partial(_apply, lambda x: 1 / x, "f"),
    "rsqrt": partial(_power, exponent=-0.5),
    "sigmoid": partial(_apply, lambda x: 1 / (1 + np.exp(-x)), "f"),
    "sign": partial(_apply, lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype), "iuf"),
    "relu": partial(_clamp, min=0),
    "clamp": _clamp,
    "clip": _clamp,
    "clamp_min": lambda tensor, min: _clamp(tensor, min),
    "clamp_max": lambda tensor, max: _clamp(tensor, None, max),
    "bitwise_not": partial(_apply, np.invert, "biu"),
    "logical_not": partial(_apply, np.logical_not, "biuf"),
}
for _name in ("exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "sin", "cos", "tan", "tanh"):
    _OPERATIONS[_name] = partial(_apply, getattr(np, _name), "f")
for _name, _ufunc in {"round": np.rint, "floor": np.floor, "ceil": np.ceil}.items():
    _OPERATIONS[_name] = partial(_apply, partial(_rounded, _ufunc), "iuf")
for _name in ("and", "or", "xor"):
    _OPERATIONS[f"bitwise_{_name}"] = partial(_apply, getattr(np, f"bitwise_{_name}"), "biu")
    _OPERATIONS[f"logical_{_name}"] = partial(_of_tensors, getattr(np, f"logical_{_name}"))
for _name in ("isnan", "isinf", "isfinite"):
    function_and_method(_name)(partial(_apply, getattr(np, _name), "biuf"))
for _name in ("maximum", "minimum"):
    function_and_method(_name)(partial(_of_tensors, getattr(np, _name)))
for _name, _own in {
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"},
    **{"gt": "greater", "ge": "greater_equal"},
}.items():
    _OPERATIONS[_name] = METHODS[f"__{_name}__"] = partial(_apply, getattr(np, _own), "biuf")


def store(tensor: Any, result: Any) -> Any:
    """Writes the result of an operation in place."""
    target, array = array_of(tensor), array_of(result)
    if category(array.dtype) > category(target.dtype):
        raise TypeError(f"a result of {array.dtype} cannot be written to {target.dtype}")
    overwrite(target, cast(value_of(array), target.dtype))
    return tensor


def _in_place(operation: Callable[..., Any], tensor: Any, /, *args: Any, **kwargs: Any) -> Any:
    others = (each for each in args if isinstance(each, TensorProxy) and each is not tensor)
    if any(may_share_memory(array_of(tensor), array_of(other)) for other in others):
        raise Untraceable("an operation in place on tensors that may overlap; `.clone()` one")
    return store(tensor, operation(tensor, *args, **kwargs))


def _reflected(operation: Callable[..., Any], tensor: Any, other: Any) -> Any:
    return operation(other, tensor)


for _name, _operation in _OPERATIONS.items():
    function_and_method(_name)(_operation)
    method(f"{_name}_")(partial(_in_place, _operation))
for _symbol, _name in {
    **{name: name for name in ("add", "sub", "mul", "pow")},
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    **{"truediv": "div", "floordiv": "floor_divide", "mod": "remainder"},
}.items():
    method(f"__{_symbol}__")(METHODS[_name])
    method(f"__i{_symbol}__")(METHODS[f"{_name}_"])
    method(f"__r{_symbol}__")(partial(_reflected, METHODS[_name]))
for _symbol, _name in {"neg": "neg", "abs": "abs", "invert": "bitwise_not"}.items():
    method(f"__{_symbol}__")(METHODS[_name])
method("__rtruediv__")(lambda tensor, other: METHODS["reciprocal"](tensor) * other)


def _mask(condition: Any) -> Any:
    if dtype_in(condition) != BOOL:
        raise TypeError("a mask must hold bools")
    return array_of(condition)


@function("where")
def _where(condition: Any, input: Any, other: Any) -> TensorProxy:
    return tensor_of(np.where(_mask(condition), *promoted(input, other)))


def element_of(tensor: Any, value: Any) -> Any:
    """A number that is assigned to the tensor. A row in which it does not fit is left to Python."""
    number, dtype = as_number(value), dtype_in(tensor)
    element = wrap(cast(value_of(number), dtype), Kind.ARRAY)
    if dtype.kind == "f":
        fits = np.isfinite(element) | ~np.isfinite(wrap(value_of(number), Kind.ARRAY))
    else:
        fits = dtype == BOOL or (np.iinfo(dtype).min <= number) & (number <= np.iinfo(dtype).max)
    return checked(element, fits, "a value does not fit in the tensor")


@function_and_method("masked_fill")
def _masked_fill(tensor: Any, mask: Any, value: Any) -> TensorProxy:
    return tensor_of(np.where(_mask(mask), element_of(tensor, value), array_of(tensor)))


method("masked_fill_")(partial(_in_place, _masked_fill))


@function_and_method("nan_to_num")
def _nan_to_num(tensor: Any, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    return tensor_of(np.nan_to_num(array_of(tensor), nan=nan, posinf=posinf, neginf=neginf))
