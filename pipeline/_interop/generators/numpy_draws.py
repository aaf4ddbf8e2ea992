"""The methods of NumPy's `Generator` and `RandomState`, with its signatures and result types."""

import math
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked, integer_argument
from ..._compiler.frontend.copies import unproxy, with_real_constants
from ..._compiler.frontend.emit import as_operand
from ..._compiler.frontend.language.collecting import to_list
from ..._compiler.frontend.rules.lists import items_of
from ..._compiler.frontend.rules.loops import FLOAT64, INT64
from ..._compiler.frontend.rules.python_builtins import python_number
from ..._compiler.frontend.rules.strings import is_text
from ..._compiler.frontend.rules.weak import LARGEST
from ..._compiler.frontend.tracer import (
    RULES,
    Family,
    Tracer,
    dtype_of,
    family_of,
    is_array,
    rank_of,
)
from ..._ops.random import float_dtype, taken
from .sequences import (
    as_objects,
    is_list,
    is_traced_range,
    items_at,
    length_of,
    list_at,
    replace_items,
    vector_of,
)
from .stream import Draws, as_parameter, as_vector, sizes_in


def _counts(value: Any) -> Any:
    return as_parameter(value, INT64, "biu")


def _bound(value: Any, minus: int = 0) -> Any:
    """As in NumPy, one float is truncated."""
    if rank_of(operand := value if type(value) is int else as_operand(value, "a bound")):
        return _counts(operand) - minus
    if type(value) is not int and dtype_of(operand).kind == "f":
        value = RULES[int](value) if isinstance(value, Tracer) else int(value)
    return integer_argument("a bound", value, minus)


def _tolerance_of(p: Any) -> float:
    """How far the sum may be from 1. Just under NumPy's limit, since it adds in another order."""
    is_typed = isinstance(p, np.ndarray | Tracer) and dtype_of(p).kind == "f"
    return 0.99 * math.sqrt(np.finfo(dtype_of(p) if is_typed else FLOAT64).eps)


def _is_traced_text(value: Any) -> bool:
    return family_of(value) is Family.LIST and items_of(value)[0].dtype.hasobject


def _as_array(population: Any) -> Any:
    if is_traced_range(population):
        population = to_list(population)
    is_listed = isinstance(population, list | tuple) and any(map(is_text, population))
    if is_listed or _is_traced_text(population):
        raise TypeError("an array of NumPy's strings")
    return as_operand(population, "the population")


class _SharedDraws(Draws):
    def _discrete(self, name: str, size: Any, *parameters: Any) -> Any:
        return self._stream.sample(name, size, *parameters, dtype=INT64)

    def _integers(self, low: Any, high: Any, size: Any, dtype: Any, *, endpoint: bool) -> Any:
        low, high = (0, low) if high is None else (low, high)
        bounds = _bound(low), _bound(high, 0 if endpoint else 1)
        resolved = np.dtype(dtype := unproxy(dtype))
        if dtype is None or resolved.kind not in "biu" or not resolved.isnative:
            raise TypeError(f"integers of {dtype}")
        drawn = self._stream.integers(*bounds, size, resolved)
        if size is not None or rank_of(drawn) or not (dtype is int or dtype is bool):
            return drawn
        if any(type(bound) is int and abs(bound) > LARGEST for bound in bounds):
            raise ValueError("a Python int that may be over 2**53")
        return python_number(drawn)

    def _positions(self, count: Any, size: Any, replace: Any, p: Any) -> Any:
        if p is not None:
            return self._stream.weighted(count, size, p, _tolerance_of(p), replaces=bool(replace))
        if replace:
            return self._stream.integers(0, count - 1, size)
        return self._stream.distinct(count, size)

    def _choice(self, a: Any, size: Any, replace: Any, p: Any, axis: int) -> Any:
        if (objects := as_objects(a)) is not None:
            positions = self._positions(len(objects), size, replace, p)
            if axis or rank_of(positions) != (size is not None):
                raise ValueError("an array of objects that is not a vector")
            listed = [positions.item()] if size is None else positions.tolist()
            chosen = items_at(objects, listed, are_distinct=not replace)
            return chosen[0] if size is None else vector_of(chosen)
        if _is_traced_text(a) and size is None and not axis:
            return a[self._positions(integer_argument("a", length_of(a)), size, replace, p)]
        if not rank_of(items := _as_array(a)):
            positions = self._positions(integer_argument("a", a), size, replace, p)
            return python_number(positions) if size is None else positions[...]
        count = integer_argument("a", items.shape[axis])
        chosen = taken(items, self._positions(count, size, replace, p), axis)
        return chosen if size is None else chosen[...]

    def _permuted_items(self, items: Any) -> Any:
        count = integer_argument("x", length_of(items))
        return list_at(items, self._stream.distinct(count, count), are_distinct=True)

    def _permutation(self, x: Any, axis: int) -> Any:
        if not axis and (objects := as_objects(x)) is not None:
            order = self._stream.distinct(len(objects), len(objects)).tolist()
            return vector_of(items_at(objects, order, are_distinct=True))
        items = _as_array(x)
        if not rank_of(items) and not is_array(x):
            return self._stream.distinct(count := integer_argument("x", x), count)
        count = integer_argument("x", items.shape[axis])
        return taken(items, self._stream.distinct(count, count), axis)

    def _shuffle(self, x: Any, axis: int) -> None:
        if is_list(x) and not axis:
            replace_items(x, self._permuted_items(x))
        elif isinstance(x, np.ndarray | Tracer) and is_array(x):
            x[...] = self._permutation(x, axis)
        else:
            raise TypeError("shuffling what is neither a list nor an array")

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return self._stream.sample("beta", size, a, b)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._discrete("binomial", size, _counts(n), p)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self._stream.sample("chisquare", size, df)

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        return self._stream.vectors("dirichlet", size, alpha, dtype=FLOAT64)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("exponential", size, scale)

    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Any:
        return self._stream.sample("f", size, dfnum, dfden)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("gamma", size, shape, scale)

    def geometric(self, p: Any, size: Any = None) -> Any:
        return self._discrete("geometric", size, p)

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("gumbel", size, loc, scale)

    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        return self._discrete("hypergeometric", size, *map(_counts, (ngood, nbad, nsample)))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("laplace", size, loc, scale)

    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("logistic", size, loc, scale)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("lognormal", size, mean, sigma)

    def logseries(self, p: Any, size: Any = None) -> Any:
        return self._discrete("logseries", size, p)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        trials = integer_argument("n", n)
        return self._stream.vectors("multinomial", size, pvals, trials, dtype=INT64)

    def multivariate_normal(self, mean: Any, cov: Any, size: Any = None) -> Any:
        centre, matrix = as_vector(mean), with_real_constants(as_parameter(cov))
        if isinstance(matrix, Tracer) or matrix.ndim != 2 or not np.allclose(matrix, matrix.T):
            raise ValueError("a covariance that is not a constant, symmetric matrix")
        variances, axes = np.linalg.eigh(matrix)
        if not variances.min() >= -1e-12 * variances.max():
            raise ValueError("a covariance that is not positive-semidefinite")
        centre = checked(centre, centre.shape[0] == len(matrix), "mean and cov differ in length")
        normals = self.normal(size=(*sizes_in(size), len(matrix)))
        return normals @ np.ascontiguousarray((axes * np.sqrt(variances.clip(0))).T) + centre

    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._discrete("negative_binomial", size, n, p)

    def noncentral_chisquare(self, df: Any, nonc: Any, size: Any = None) -> Any:
        return self._stream.sample("noncentral_chisquare", size, df, nonc)

    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
        return self._stream.sample("noncentral_f", size, dfnum, dfden, nonc)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("normal", size, loc, scale)

    def pareto(self, a: Any, size: Any = None) -> Any:
        return self._stream.sample("pareto", size, a)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._discrete("poisson", size, lam)

    def power(self, a: Any, size: Any = None) -> Any:
        return self._stream.sample("power", size, a)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("rayleigh", size, scale)

    def standard_cauchy(self, size: Any = None) -> Any:
        return self._stream.sample("standard_cauchy", size)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        return self._stream.sample("standard_t", size, df)

    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        return self._stream.sample("triangular", size, left, mode, right)

    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        return self._stream.sample("vonmises", size, mu, kappa)

    def wald(self, mean: Any, scale: Any, size: Any = None) -> Any:
        return self._stream.sample("wald", size, mean, scale)

    def weibull(self, a: Any, size: Any = None) -> Any:
        return self._stream.sample("weibull", size, a)

    def zipf(self, a: Any, size: Any = None) -> Any:
        return self._discrete("zipf", size, a)


class RandomStateDraws(_SharedDraws):
    @staticmethod
    def original(seed: int | None) -> Any:
        return np.random.RandomState(np.random.PCG64(seed))

    def choice(self, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
        if as_objects(a) is None and not family_of(a) and rank_of(_as_array(a)) > 1:
            raise ValueError("a must be 1-dimensional")
        return self._choice(a, size, replace, p, 0)

    def permutation(self, x: Any) -> Any:
        return self._permutation(x, 0)

    def rand(self, *sizes: Any) -> Any:
        return self._stream.unit(sizes or None)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self._integers(low, high, size, dtype, endpoint=False)

    def randn(self, *sizes: Any) -> Any:
        return self.normal(size=sizes or None)

    def random(self, size: Any = None) -> Any:
        return self._stream.unit(size)

    random_sample = random

    def shuffle(self, x: Any) -> None:
        self._shuffle(x, 0)

    def standard_exponential(self, size: Any = None) -> Any:
        return self.exponential(size=size)

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:
        return self.gamma(shape, size=size)

    def standard_normal(self, size: Any = None) -> Any:
        return self.normal(size=size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("uniform", size, low, high, -math.inf)


def _rounded(drawn: Any, dtype: Any) -> Any:
    """One draw stays a Python float, with only the digits of `dtype`."""
    if (resolved := float_dtype(unproxy(dtype))) == FLOAT64:
        return drawn
    rounded = as_parameter(drawn, resolved)
    return rounded if is_array(drawn) else rounded.item()


class GeneratorDraws(_SharedDraws):
    @staticmethod
    def original(seed: int | None) -> Any:
        return np.random.default_rng(seed)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: Any = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Without `shuffle`, NumPy promises no order, so a random one will do."""
        return self._choice(a, size, replace, p, axis)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        return self._integers(low, high, size, dtype, endpoint=endpoint)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        return self._permutation(x, axis)

    def permuted(self, x: Any, *, axis: int | None = None) -> Any:
        items = _as_array(x)
        if axis is None:
            return self._permutation(items.ravel(), 0).reshape(items.shape)
        order = np.argsort(self._stream.unit(items.shape), axis, kind="stable")
        return np.take_along_axis(items, order, axis)

    def random(self, size: Any = None, dtype: Any = np.float64) -> Any:
        return self._stream.unit(size, float_dtype(unproxy(dtype)))

    def shuffle(self, x: Any, axis: int = 0) -> None:
        self._shuffle(x, axis)

    def standard_exponential(self, size: Any = None, dtype: Any = np.float64) -> Any:
        return _rounded(self.exponential(size=size), dtype)

    def standard_gamma(self, shape: Any, size: Any = None, dtype: Any = np.float64) -> Any:
        return _rounded(self.gamma(shape, size=size), dtype)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64) -> Any:
        return _rounded(self.normal(size=size), dtype)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return self._stream.sample("uniform", size, low, high, 0.0)
