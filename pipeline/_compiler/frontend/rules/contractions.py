"""Sums of products along named axes, as matrix products where there is one."""

import math
from collections import Counter
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ..state import Untraceable, lose_c_order
from ..tracer import Kind, dtype_of, maybe_view_of, rank_of, rule, value_of, wrap
from .axes import normalize_axis_tuple
from .conversions import as_array, in_c_order
from .integers import require_sizes, size_of
from .loops import compute, number, require, require_numbers
from .reductions import all_of
from .views import Reshaped, Transposed

#: Stands for a size that depends on the data, in choosing the order of the products.
_TYPICAL_SIZE = 100
#: For a stack of shorter vectors, multiplying and then summing beats a call of BLAS for each.
_SHORTEST_DOT = 128


class _Term(NamedTuple):
    """An array, and a label for each of its axes."""

    array: Any
    labels: list[Any]

    def arranged(self, labels: list[Any]) -> Any:
        """Its axes in the order of `labels`, with a new one for each that it lacks."""
        order = tuple(self.labels.index(label) for label in labels if label in self.labels)
        array = wrap(Transposed(order).get(value_of(self.array)), Kind.ARRAY)
        return array[(*(slice(None) if label in self.labels else None for label in labels), ...)]

    def size(self, label: Any) -> Any:
        return self.array.shape[self.labels.index(label)]

    def only(self, wanted: set[Any]) -> "_Term":
        """Sums over every other label."""
        axes = tuple(at for at, label in enumerate(self.labels) if label not in wanted)
        total = self.array.sum(axes, self.array.dtype) if axes else self.array
        return _Term(as_array(total), [label for label in self.labels if label in wanted])


def _product(left: _Term, right: _Term, wanted: set[Any]) -> _Term:
    left, right = left.only({*wanted, *right.labels}), right.only({*wanted, *left.labels})
    shared = [label for label in left.labels if label in right.labels]
    stack, summed = ([x for x in shared if (x in wanted) == kept] for kept in (True, False))
    rows, columns = ([x for x in term.labels if x not in shared] for term in (left, right))
    static = dict(zip(left.labels, value_of(left.array).shape))
    is_long = math.prod(static[label] or 0 for label in summed) >= _SHORTEST_DOT
    dots_pay = is_long and all(term.labels == [*stack, *summed] for term in (left, right))
    if not summed or (stack and not rows and not columns and not dots_pay):
        labels = [*stack, *rows, *columns, *summed]
        return _Term(as_array(left.arranged(labels) * right.arranged(labels)), labels).only(wanted)

    def matrices(term: _Term, *groups: list[Any]) -> Any:
        if all(groups) and term.labels == [*stack, *groups[1], *groups[0]]:
            return matrices(term, *groups[::-1]).swapaxes(-1, -2)  # which BLAS reads as it lies
        sizes = [math.prod(map(term.size, group)) for group in groups]
        array = term.arranged([*stack, *groups[0], *groups[1]])
        shape = [*map(term.size, stack), *sizes]
        return wrap(Reshaped(tuple(map(value_of, shape))).get(value_of(array)))

    product = matrices(left, rows, summed) @ matrices(right, summed, columns)
    shape = [*product.shape[:-2], *map(left.size, rows), *map(right.size, columns)]
    own, other = ([value_of(term.size(label)) for label in summed] for term in (left, right))
    result = Reshaped(tuple(map(value_of, shape))).get(require_sizes(value_of(product), own, other))
    return _Term(wrap(result, Kind.ARRAY), [*stack, *rows, *columns])


def _contracted(terms: list[_Term], result: list[Any]) -> Any:
    dtype = np.result_type(*(term.array.dtype for term in terms))
    require_numbers(dtype, or_complex=True)
    terms = [_Term(as_array(term.array, dtype), term.labels) for term in terms]
    sizes = {x: size for term in terms for x, size in zip(term.labels, value_of(term.array).shape)}

    def needed_after(pair: tuple[int, ...]) -> set[Any]:
        others = (term.labels for at, term in enumerate(terms) if at not in pair)
        return {*result}.union(*others)

    def result_size(pair: tuple[int, ...]) -> int:
        labels = needed_after(pair) & {label for at in pair for label in terms[at].labels}
        return math.prod(sizes[label] or _TYPICAL_SIZE for label in labels)

    while len(terms) > 1:
        pair = min(combinations(range(len(terms)), 2), key=result_size)
        product = _product(terms[pair[0]], terms[pair[1]], needed_after(pair))
        terms = [product, *(term for at, term in enumerate(terms) if at not in pair)]
    return terms[0].only({*result}).arranged(result)


def _labels(subscripts: str, dots: int) -> list[Any]:
    """The axes under `...` are numbered from the end, as broadcasting aligns them."""
    before, ellipsis, after = subscripts.partition("...")
    return [*before, *range(-dots if ellipsis else 0, 0), *after]


def _without_repeats(array: Any, labels: list[Any]) -> _Term:
    for first, second in combinations(range(len(labels)), 2):
        if labels[first] == labels[second]:
            value = value_of(array)
            value = require_sizes(value, [size_of(value, first)], [size_of(value, second)])
            rest = [label for at, label in enumerate(labels) if at not in (first, second)]
            return _without_repeats(wrap(value).diagonal(0, first, second), [*rest, labels[first]])
    return _Term(array, labels)


@rule(np.einsum)
def _einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> Any:
    if not isinstance(subscripts, str):
        raise Untraceable("`einsum` with lists of axes; give them as a string")
    if optimize is not False and len({*map(dtype_of, operands)}) > 1 < len(operands) - 1:
        raise Untraceable("an optimised `einsum` of several dtypes; cast them to one")
    # It raises if the subscripts are wrong.
    np.einsum(subscripts, *(np.ones([1] * rank_of(operand)) for operand in operands))
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    arrays, parts = [as_array(operand) for operand in operands], inputs.split(",")
    dots = [array.ndim - len(part.replace("...", "")) for array, part in zip(arrays, parts)]
    if not arrow:
        counts = Counter(filter(str.isalpha, inputs))
        output = "..." + "".join(sorted(label for label in counts if counts[label] == 1))
    labels, result = list(map(_labels, parts, dots)), _labels(output, max(dots))
    if len(arrays) == 1 and result and {*labels[0]} == {*result}:  # NumPy gives a view
        if len(labels[0]) == len(result):
            return arrays[0].transpose([labels[0].index(label) for label in result])
        diagonal = _contracted([_without_repeats(arrays[0], labels[0])], result)
        return maybe_view_of(arrays[0], value_of(diagonal))
    value = value_of(_contracted(list(map(_without_repeats, arrays, labels)), result))
    uses = Counter(label for own in (*labels, result) for label in set(own))
    if value.dtype.kind in "fc" and (len(arrays) > 2 or (len(arrays) == 2 and 1 in uses.values())):
        # Summing before multiplying can give an infinity where NumPy gives a NaN.
        value = require(value, all_of(compute(np.isfinite, value)))
    if value.rank > 1:  # the result's layout follows the operands'
        lose_c_order()
    return wrap(value)


@rule(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_array(a), as_array(b)
    if isinstance(axes, int):
        axes = range(-axes, 0), range(axes)
    own, other = (
        normalize_axis_tuple(given, x.ndim) for given, x in zip(axes, (a, b), strict=True)
    )
    paired = dict(zip(other, own, strict=True))
    left, right = list(range(a.ndim)), [paired.get(at, a.ndim + at) for at in range(b.ndim)]
    kept = [label for label in (*left, *right) if label not in own]
    return in_c_order(value_of(_contracted([_Term(a, left), _Term(b, right)], kept)))


@rule(np.inner)
def _inner(a: Any, b: Any, /) -> Any:
    if not rank_of(a) or not rank_of(b):
        raise Untraceable("`inner` with a number; use `*`")
    return wrap(value_of(_tensordot(a, b, (-1, -1))))


@rule(np.vdot)
def _vdot(a: Any, b: Any, /) -> Any:
    return _inner(as_array(a).flatten().conj(), as_array(b).flatten())


@rule(np.kron)
def _kronecker(a: Any, b: Any) -> Any:
    rank = max(rank_of(a), rank_of(b))
    if not rank_of(a) or not rank_of(b):
        raise Untraceable("`kron` with a number; use `*`")
    a, b = (as_array(x)[(None,) * (rank - rank_of(x))] for x in (a, b))
    product = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return product.reshape([own * other for own, other in zip(a.shape, b.shape)])


@rule(np.cross)
def _cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    dtype = np.promote_types(dtype_of(a), dtype_of(b))
    a, b = (np.moveaxis(as_array(x, dtype), at, -1) for x, at in ((a, axisa), (b, axisb)))
    a, b = (wrap(require_sizes(v, [size_of(v, -1)], [number(3)])) for v in map(value_of, (a, b)))
    pairs = ((1, 2), (2, 0), (0, 1))
    parts = [as_array(a[..., i] * b[..., j] - a[..., j] * b[..., i]) for i, j in pairs]
    return np.moveaxis(np.stack(parts, -1), -1, axisc)


@rule(np.vecdot)
def _vector_dot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    left, right = (np.moveaxis(as_array(x), axis, -1) for x in (x1, x2))
    require_numbers(left.dtype, right.dtype)
    length, other = (value_of(x).shape[-1] for x in (left, right))
    if length and length == other and length < _SHORTEST_DOT and left.dtype.itemsize > 2:
        return (products := left * right).sum(-1, products.dtype)
    return (left[..., None, :] @ right[..., None])[..., 0, 0][()]
