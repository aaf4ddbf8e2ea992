"""The methods of `random.Random`.

Where Python applies operators to the arguments, so do these, and a NumPy argument has its effect on
the result's type.
"""

import math
import operator
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked, integer_argument
from ..._compiler.frontend.rules.loops import INT64
from ..._compiler.frontend.rules.python_builtins import python_number
from ..._compiler.frontend.rules.weak import LARGEST
from ..._compiler.frontend.tracer import Family, Tracer, family_of, is_array, rank_of
from .sequences import is_list, is_traced_range, items_at, length_of, list_at, replace_items
from .stream import Draws, as_parameter, as_vector


def _index(value: Any) -> Any:
    number = python_number(integer_argument("a bound", value))
    if type(number) is int and abs(number) > LARGEST:
        raise ValueError("a Python int that may be over 2**53")
    return number


def _one(*parameters: Any) -> tuple[Any, ...]:
    if any(map(is_array, parameters)):
        raise TypeError("a parameter that is not one number")
    return parameters


class RandomDraws(Draws):
    @staticmethod
    def original(seed: int | None) -> Any:
        import random

        return random.Random(seed)

    def _sample(self, name: str, *parameters: Any) -> Any:
        return self._stream.sample(name, None, *_one(*parameters))

    def random(self) -> Any:
        return self._stream.unit()

    def uniform(self, a: Any, b: Any) -> Any:
        return a + (b - a) * self.random()

    def randint(self, a: Any, b: Any) -> Any:
        return self._stream.integers(_index(a), _index(b)).item()

    def randrange(self, start: Any, stop: Any = None, step: Any = 1) -> Any:
        if type(step) is int and step == 1:
            start, stop = (0, start) if stop is None else (start, stop)
            return self.randint(start, _index(stop) - 1)
        start, stop, step = map(_index, (start, stop, step))
        return start + step * self.randint(0, -((start - stop) // step) - 1)

    def getrandbits(self, k: Any, /) -> Any:
        return self.randint(0, (1 << _index(k)) - 1)

    def choice(self, seq: Any) -> Any:
        return items_at(seq, [self.randint(0, length_of(seq) - 1)])[0]

    def choices(
        self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: Any = 1
    ) -> Any:
        count = _index(length_of(population))
        if cum_weights is not None:
            if weights is not None:
                raise TypeError("both weights and cum_weights")
            totals = as_vector(cum_weights)
            weights = np.concatenate([totals[:1], totals[1:] - totals[:-1]])
        if weights is None:
            positions = self._stream.integers(0, count - 1, _index(k))
        else:
            positions = self._stream.weighted(count, _index(k), weights, math.inf)
        return list_at(population, positions)

    def sample(self, population: Any, k: Any, *, counts: Any = None) -> Any:
        is_traced = family_of(population) in (Family.LIST, Family.TEXT) or is_traced_range(
            population
        )
        if not (is_traced or isinstance(population, list | tuple | range | str | bytes)):
            raise TypeError("a population that is not a list, a tuple, a range or text")
        if counts is not None:
            pairs = zip(population, map(operator.index, counts), strict=True)
            if min(counts) < 0:
                raise ValueError("a negative count")
            population = [item for item, count in pairs for _ in range(count)]
        positions = self._stream.distinct(_index(length_of(population)), _index(k))
        return list_at(population, positions, are_distinct=True)

    def shuffle(self, x: Any) -> None:
        if is_list(x):
            replace_items(x, self.sample(x, length_of(x)))
        elif isinstance(x, np.ndarray | Tracer) and rank_of(x) == 1:
            x[...] = x[self._stream.distinct(count := _index(x.shape[0]), count)]
        else:  # Python swaps views of an array's rows, and so loses some
            raise TypeError("shuffling what is neither a list nor a vector")

    def gauss(self, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        return mu + self._sample("normal", 0.0, 1.0) * sigma

    normalvariate = gauss

    def lognormvariate(self, mu: Any, sigma: Any) -> Any:
        drawn = self._sample("lognormal", mu, abs(sigma))
        return checked(drawn, drawn < math.inf, "math range error")

    def expovariate(self, lambd: Any) -> Any:
        return self._sample("exponential", 1.0) / lambd

    def gammavariate(self, alpha: Any, beta: Any) -> Any:
        drawn = self._sample("gamma", *_one(alpha), 1.0) * beta
        return checked(drawn, (alpha > 0) & (beta > 0), "alpha and beta must be positive")

    def betavariate(self, alpha: Any, beta: Any) -> Any:
        return self._sample("beta", alpha, beta)

    def paretovariate(self, alpha: Any) -> Any:
        return (1.0 - self.random()) ** (-1.0 / alpha)

    def weibullvariate(self, alpha: Any, beta: Any) -> Any:
        return alpha * self._sample("exponential", 1.0) ** (1.0 / beta)

    def vonmisesvariate(self, mu: Any, kappa: Any) -> Any:
        return (mu + self._sample("vonmises", 0.0, kappa)) % math.tau

    def triangular(self, low: Any = 0.0, high: Any = 1.0, mode: Any = None) -> Any:
        width, peak = high - low, 0.5
        if mode is not None:
            peak = (mode - low) / width
        return low + width * self._sample("triangular", 0.0, peak, 1.0)

    def binomialvariate(self, n: Any = 1, p: Any = 0.5) -> Any:
        trials = as_parameter(_index(n))
        return self._stream.sample("binomial", None, trials, *_one(p), dtype=INT64)
