"""The draws that translations are made of. They give tracers in a trace, and arrays in a replay."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

from ..._compiler.frontend.arguments import shape_argument
from ..._compiler.frontend.emit import as_operand, call
from ..._compiler.frontend.rules.loops import FLOAT64, INT64, cast
from ..._compiler.frontend.rules.outcomes import OUTCOMES, Outcomes, any_between, distinct_below
from ..._compiler.frontend.rules.python_builtins import python_number
from ..._compiler.frontend.state import Untraceable, assume, this_path
from ..._compiler.frontend.tracer import Kind, Tracer, dtype_of, rank_of, value_of, wrap
from ..._compiler.ir import Op
from ..._ops.arrays import packed
from ..._ops.random import UNIT, distribution, sized
from ..._runtime.core import draws
from ..._types.spec import DType

#: Stands for any generator that the function makes without a seed.
UNSEEDED = "unseeded"

_DISTINCT = distribution("choose_distinct", 1)
_WEIGHTED = distribution("choose_weighted", 2, "tolerance")
_WEIGHTED_DISTINCT = distribution("choose_weighted_distinct", 2, "tolerance")


@cache
def _sampler(name: str, arity: int) -> Op:
    return distribution(f"sample_{name}", arity)


def _any_weighted(count: int, weights: Any, *others: Any) -> Outcomes:
    return product(np.flatnonzero(weights).tolist(), repeat=count)


def _distinct_weighted(count: int, weights: Any, *others: Any) -> Outcomes:
    return permutations(np.flatnonzero(weights).tolist(), count)


OUTCOMES.update({_sampler("integers", 2): any_between, _DISTINCT: distinct_below})
OUTCOMES.update({_WEIGHTED: _any_weighted, _WEIGHTED_DISTINCT: _distinct_weighted})


def as_parameter(value: Any, dtype: DType = FLOAT64, kinds: str = "biuf") -> Any:
    """An array of `dtype`, from numbers of one of these kinds."""
    operand = as_operand(value, "a parameter")
    if (given := dtype_of(operand)).kind not in kinds or (given == np.uint64 and dtype == INT64):
        raise TypeError(f"a parameter of {given}")
    if isinstance(operand, Tracer):
        return wrap(cast(value_of(operand), dtype), Kind.ARRAY)
    return operand.astype(dtype)


def as_vector(value: Any) -> Any:
    vector = as_parameter(value)
    if rank_of(vector) != 1:
        raise ValueError("a parameter that is not a vector")
    return packed(vector)


def sizes_in(size: Any) -> list[Any]:
    return shape_argument("size", () if size is None else size)


class Stream(ABC):
    """The row's stream for one generator. Each `size` is as NumPy takes it.

    A kernel accepts only what all the generators do, and leaves any other row to Python.
    """

    @abstractmethod
    def _call(self, op: Op, *inputs: Any, **attrs: Any) -> Any: ...

    def _broadcast(self, name: str, dtype: DType, size: Any, parameters: list[Any]) -> Any:
        if size is None and (arrays := list(filter(rank_of, parameters))):
            size = reduce(np.logical_or, arrays).shape
        op = _sampler(name, len(parameters))
        drawn = self._call(op, *parameters, *sizes_in(size), dtype=dtype)
        return drawn if size is None else drawn[...]

    def sample(self, name: str, size: Any, *parameters: Any, dtype: DType = FLOAT64) -> Any:
        """From the kernel `sample_<name>`. One draw is a Python number."""
        drawn = self._broadcast(name, dtype, size, list(map(as_parameter, parameters)))
        return drawn if size is not None or rank_of(drawn) else python_number(drawn)

    def vectors(self, name: str, size: Any, vector: Any, *others: Any, dtype: DType) -> Any:
        vector, op = as_vector(vector), _sampler(name, 1 + len(others))
        return self._call(op, vector, *others, *sizes_in(size), *vector.shape, dtype=dtype)

    def unit(self, size: Any = None, dtype: DType = FLOAT64) -> Any:
        return sized(self._call(UNIT, *sizes_in(size), dtype=dtype), size)

    def integers(self, lowest: Any, highest: Any, size: Any = None, dtype: DType = INT64) -> Any:
        """Both bounds are included. One draw is a NumPy scalar."""
        bounds = [as_parameter(bound, INT64, "biu") for bound in (lowest, highest)]
        return self._broadcast("integers", dtype, size, bounds)

    def distinct(self, population: Any, size: Any) -> Any:
        """Positions below `population`, none of them twice."""
        return self._call(_DISTINCT, population, *sizes_in(size), dtype=INT64)

    def weighted(
        self, population: Any, size: Any, weights: Any, tolerance: float, *, replaces: bool = True
    ) -> Any:
        """Positions below `population`. The sum of the weights is within `tolerance` of 1."""
        inputs = as_vector(weights), population, *sizes_in(size)
        op = _WEIGHTED if replaces else _WEIGHTED_DISTINCT
        return self._call(op, *inputs, dtype=INT64, tolerance=tolerance)


def _are_in_step(generator: object, others: Sequence[object]) -> bool:
    from ..._compiler.introspection.generators import state_of  # which few pipelines need

    return state_of(generator) in map(state_of, others)


class TracedStream(Stream):
    def __init__(self, generator: object) -> None:
        if not this_path().context.translates_draws:
            raise Untraceable("a generator's draws compile only if the whole function does")
        drawn = this_path().context.generators
        if generator in drawn:
            return
        alike = [other for other in drawn if type(other) is type(generator)]
        # They may be meant to draw alike, as for an image and its mask, and a row has one stream.
        are_in_step = assume(partial(_are_in_step, generator, alike)) if alike else False
        if are_in_step:
            raise Untraceable("it draws from two generators that were seeded alike")
        drawn.append(generator)

    def _call(self, op: Op, *inputs: Any, **attrs: Any) -> Any:
        return call(op, *inputs, is_translated=True, **attrs)[0]


class ReplayedStream(Stream):
    """For the row that this thread is running as Python.

    Running a kernel takes a program, so the commonest single draws are computed without one.
    """

    def __init__(self, key: int) -> None:
        self._key = key

    def _next(self, draw: Callable[..., Any], *arguments: Any) -> Any:
        _, row, number = draws.next_draw()
        return draws.call_for_row((self._key, row, 0), draw, arguments, number)

    def _call(self, op: Op, *inputs: Any, **attrs: Any) -> Any:
        return self._next(partial(call, op, *inputs, **attrs))[0]

    def unit(self, size: Any = None, dtype: DType = FLOAT64) -> Any:
        is_one = size is None and dtype == FLOAT64
        return self._next(draws.unit) if is_one else super().unit(size, dtype)

    def integers(self, lowest: Any, highest: Any, size: Any = None, dtype: DType = INT64) -> Any:
        is_one = size is None and dtype == INT64 and type(lowest) is type(highest) is int
        if is_one and lowest <= highest:
            return np.int64(self._next(draws.between, lowest, highest))
        return super().integers(lowest, highest, size, dtype)

    def sample(self, name: str, size: Any, *parameters: Any, dtype: DType = FLOAT64) -> Any:
        if name == "uniform" and size is None and set(map(type, parameters)) <= {int, float}:
            low, high, _ = map(float, parameters)
            if 0 <= high - low < np.inf:
                return low + (high - low) * self.unit()
        return super().sample(name, size, *parameters, dtype=dtype)

    def seed(self) -> int:
        """For a real generator that makes the next draw instead."""
        _, row, number = draws.next_draw()
        return draws.derive(draws.derive(self._key, row), number)


class Interceptor(NamedTuple):
    """For a library that has its own way to redirect its draws, so a replay needs no copies."""

    #: Gives the generator that a trace reads, or None if the library is not loaded.
    generator: Callable[[], object]
    #: Gives a context in which this thread's draws come from the stream.
    replaying: Callable[[Stream], Any]


INTERCEPTORS: list[Interceptor] = []


class Draws:
    """Each public method that a subclass adds translates the generator's method of that name."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    @classmethod
    def translates(cls, name: str) -> bool:
        return not name.startswith("_") and hasattr(cls, name) and not hasattr(Draws, name)

    @staticmethod
    def original(seed: int | None) -> Any:
        """A new generator of the kind that is translated."""
        raise NotImplementedError
