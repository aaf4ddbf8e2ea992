"""Keyed random draws, which `pipeline.random` exports."""

import math
from typing import Any

import numpy as np

from .._base import checks
from .._compiler.frontend.arguments import bounded, checked, integer_argument, shape_argument
from .._compiler.frontend.emit import as_operand, call
from .._compiler.frontend.rules.loops import FLOAT32, FLOAT64, INT64
from .._compiler.frontend.rules.outcomes import OUTCOMES, any_between, distinct_below
from .._compiler.frontend.rules.python_builtins import python_number
from .._compiler.frontend.state import current_path, traceable
from .._compiler.frontend.tracer import Kind, Tracer, rank_of, shape_of, value_of, wrap
from .._compiler.ir import Effect, Op, TensorType, Value
from .._compiler.ir.ops import as_dims
from .._runtime.core import draws
from .._types.spec import DType
from .seeding import set_global_seed


def distribution(kernel: str, parameter_count: int = 0, *attributes: str) -> Op:
    """Its inputs are the count of earlier draws, its parameters, and then the result's sizes."""

    def type_rule(*inputs: Value, dtype: DType, **_: Any) -> TensorType:
        return TensorType(dtype, as_dims(inputs[1 + parameter_count :]))

    return Op(kernel, type_rule, ("stream", "dtype", *attributes), Effect.DRAWS)


UNIT = distribution("random_unit")
_NORMAL = distribution("random_normal")
_BELOW = distribution("random_below", 2)
_LOG_GAMMA = distribution("random_gamma", 1)
_PERMUTATION = distribution("random_permutation")
OUTCOMES.update({_BELOW: any_between, _PERMUTATION: distinct_below})


def set_seed(seed: int | None) -> None:
    """Seeds the datasets built from now on, and draws made outside any pipeline. None unseeds.

    >>> random.set_seed(7)
    >>> print(*Dataset.range(5).shuffle(5))
    0 4 3 2 1
    """
    set_global_seed(checks.seed(seed))


def sized(drawn: Any, size: Any) -> Any:
    """A Python number if `size` is None, and otherwise an array."""
    return python_number(drawn) if size is None else drawn[...]


def _draw(op: Op, dtype: DType, size: Any, *inputs: Any) -> Any:
    sizes = shape_argument("size", () if size is None else size)
    return sized(call(op, *inputs, *sizes, dtype=dtype)[0], size)


def float_dtype(dtype: Any) -> DType:
    resolved: DType = np.dtype(dtype)
    if resolved not in (FLOAT64, FLOAT32):
        raise TypeError(f"dtype must be float32 or float64, got {dtype!r}")
    return resolved


def _as_float64(name: str, value: Any) -> Any:
    if type(value) in (int, float):
        return float(value)
    operand = as_operand(value, name)
    return operand.astype(np.float64) if shape_of(operand) else python_number(operand) * 1.0


def _positive(name: str, value: Any, *, may_be_zero: bool) -> Any:
    """As `_as_float64`, and checks the sign of a scalar. An array is not checked."""
    value = _as_float64(name, value)
    is_wrong = value < 0 if may_be_zero else value <= 0
    wanted = "not be negative" if may_be_zero else "be positive"
    if is_wrong is True:
        raise ValueError(f"{name} must {wanted}, got {value}")
    if isinstance(value, Tracer) and not shape_of(value):
        return checked(value, np.logical_not(is_wrong), f"{name} must {wanted}")
    return value


def _size_for(size: Any, *parameters: Any) -> Any:
    """With no `size`, array parameters give one draw for each of their elements."""
    arrays = [p for p in parameters if type(p) is not float and shape_of(p)]
    return sum(arrays[1:], arrays[0]).shape if size is None and arrays else size


@traceable
def random(size: Any = None, dtype: Any = np.float64) -> Any:
    """Floats in [0, 1). `dtype` is float32 or float64.

    >>> random.set_seed(0)
    >>> random.random(3).round(2)
    array([0.08, 0.96, 0.19])
    """
    resolved = float_dtype(dtype)
    if size is None and resolved == FLOAT64 and current_path() is None:
        return draws.unit()
    return _draw(UNIT, resolved, size)


@traceable
def uniform(low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    """Floats in [low, high).

    >>> random.set_seed(0)
    >>> random.uniform(-1, 1, 3).round(2)
    array([-0.83,  0.91, -0.61])
    """
    low, high = _as_float64("low", low), _as_float64("high", high)
    unit = random(_size_for(size, low, high))
    if type(low) is type(high) is float and (low, high) == (0, 1):
        return unit
    return low + (high - low) * unit


@traceable
def standard_normal(size: Any = None, dtype: Any = np.float64) -> Any:
    """Normal draws with mean 0 and deviation 1. `dtype` is float32 or float64.

    >>> random.set_seed(0)
    >>> random.standard_normal(3).round(2)
    array([-1.2 , -0.43,  1.32])
    """
    resolved = float_dtype(dtype)
    drawn = _draw(_NORMAL, FLOAT64, () if size is None else size).astype(resolved)
    return python_number(drawn[()]) if size is None else drawn


@traceable
def normal(loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    """Normal draws with mean `loc` and deviation `scale`.

    >>> random.set_seed(0)
    >>> random.normal(100, 10, 3).round()
    array([ 88.,  96., 113.])
    """
    loc, scale = _as_float64("loc", loc), _positive("scale", scale, may_be_zero=True)
    return loc + scale * standard_normal(_size_for(size, loc, scale))


@traceable
def integers(
    low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: bool = False
) -> Any:
    """Integers from `low` up to `high`, or without `high`, from 0 up to `low`.

    The upper bound is left out, unless `endpoint`. The bounds are scalars.

    >>> random.set_seed(0)
    >>> random.integers(10, size=5)
    array([0, 9, 1, 6, 0])
    """
    resolved = np.dtype(dtype)
    if resolved.kind not in "iub":
        raise TypeError(f"dtype must be an integer dtype, got {dtype!r}")
    low, high = (0, low) if high is None else (low, high)
    lowest = integer_argument("low", low)
    highest = integer_argument("high", high, minus=0 if endpoint else 1)
    if resolved != INT64:
        limits = (
            (0, 1) if resolved.kind == "b" else (np.iinfo(resolved).min, np.iinfo(resolved).max)
        )
        lowest = bounded("low", lowest, *limits)
        highest = bounded("high", highest, *limits)
    if size is None and current_path() is None and lowest <= highest:
        return resolved.type(draws.between(lowest, highest))
    drawn = _draw(_BELOW, INT64, () if size is None else size, lowest, highest).astype(resolved)
    return drawn[()] if size is None else drawn


def _log_gamma(name: str, shape: Any, size: Any) -> Any:
    if shape_of(shape):
        raise TypeError(f"{name} must be one number, got an array")
    return _draw(_LOG_GAMMA, FLOAT64, () if size is None else size, shape)


@traceable
def gamma(shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    """Gamma draws, with mean `shape * scale`. `shape` is a scalar.

    >>> random.set_seed(0)
    >>> random.gamma(2, size=3).round(2)
    array([0.55, 1.92, 1.13])
    """
    shape, scale = _as_float64("shape", shape), _as_float64("scale", scale)
    size = _size_for(size, scale)
    return sized(np.exp(_log_gamma("shape", shape, size)) * scale, size)


@traceable
def beta(a: Any, b: Any, size: Any = None) -> Any:
    """Beta draws, from 0 to 1, with mean `a / (a + b)`. `a` and `b` are positive scalars.

    >>> random.set_seed(0)
    >>> random.beta(2, 5, 3).round(2)
    array([0.07, 0.3 , 0.24])
    """
    a, b = _positive("a", a, may_be_zero=False), _positive("b", b, may_be_zero=False)
    first, second = _log_gamma("a", a, size), _log_gamma("b", b, size)
    return sized(np.exp(first - np.logaddexp(first, second)), size)


def taken(array: Any, positions: Any, axis: int) -> Any:
    is_traced = isinstance(positions, Tracer)
    return np.take(wrap(value_of(array), Kind.ARRAY) if is_traced else array, positions, axis)


@traceable
def permutation(x: Any) -> Any:
    """The integers below `x` in a random order; or for an array, its rows.

    >>> random.set_seed(0)
    >>> random.permutation(5)
    array([4, 1, 3, 0, 2])
    """
    if not shape_of(x):
        return _draw(_PERMUTATION, INT64, (x,))
    array = as_operand(x, "x")
    return taken(array, _draw(_PERMUTATION, INT64, array.shape[:1]), 0)


def _probabilities(p: Any, count: Any) -> Any:
    weights = as_operand(p, "p")
    if rank_of(weights) != 1:
        raise ValueError(f"p must be 1-dimensional, got shape {shape_of(weights)}")
    epsilon = np.finfo(weights.dtype if weights.dtype.kind == "f" else np.float64).eps
    weights = weights.astype(np.float64)
    weights = checked(weights, weights.shape[0] == count, "a and p must have the same size")
    weights = checked(weights, (weights >= 0).all(), "probabilities must not be negative or NaN")
    adds_up = abs(weights.sum() - 1) <= float(epsilon) ** 0.5
    return checked(weights, adds_up, "probabilities do not sum to 1")


def _positions(count: Any, size: Any, replace: bool, p: Any) -> Any:
    sizes = shape_argument("size", size)
    wanted, weights = math.prod(sizes), None if p is None else _probabilities(p, count)
    if replace and weights is None:
        count = checked(count, (count > 0) | (wanted == 0), "a cannot be empty")
        return integers(np.maximum(count, 1), size=sizes)
    if weights is not None and replace:
        totals = np.cumsum(weights)
        return np.searchsorted(totals / totals[-1], random(sizes), side="right")[...]
    if weights is None:
        order, most = _draw(_PERMUTATION, INT64, (count,)), count
    else:
        # Sorts by exponential keys, as Efraimidis and Spirakis do. A weight of 0 sorts last.
        with np.errstate(divide="ignore", invalid="ignore"):
            order = np.argsort(-np.log1p(-random((count,))) / weights, kind="stable")
        most = (weights > 0).sum()
    order = checked(order, wanted <= most, "there are too few items to choose without replacement")
    return order[:wanted].reshape(sizes)


@traceable
def choice(
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    axis: int = 0,
    shuffle: bool = True,
) -> Any:
    """Items of the array `a` along `axis`, or integers below `a`, with the probabilities `p`.

    By default all are equally likely. With `replace=False`, none is chosen twice. `shuffle` is
    ignored: the order is always random.

    >>> random.set_seed(0)
    >>> random.choice([10, 20, 30], 5, p=[0.6, 0.2, 0.2])
    array([10, 30, 10, 20, 10])
    """
    items = as_operand(a, "a")
    is_array = bool(shape_of(items))
    count = items.shape[axis] if is_array else integer_argument("a", a)
    chosen = _positions(count, () if size is None else size, checks.flag("replace", replace), p)
    if not is_array:
        return python_number(chosen[()]) if size is None else chosen
    return taken(items, chosen, axis)
