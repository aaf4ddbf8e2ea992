"""Random traced expressions give NumPy's bits and dtypes."""

import math
import operator
import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from pipeline import Dataset
from pipeline._runtime.core.leaves import NUMERIC_DTYPES
from tests.against_python import check
from tests.helpers import Failure, assert_same, is_native, natively, rows_of

BINARY = [
    *(
        getattr(operator, name)
        for name in (
            "add",
            "sub",
            "mul",
            "truediv",
            "floordiv",
            "mod",
            "lt",
            "ge",
            "eq",
            "and_",
            "xor",
        )
    ),
    *(np.maximum, np.arctan2, np.hypot, np.logical_or, np.copysign),
]
UNARY = [
    operator.neg,
    abs,
    operator.invert,
    np.sqrt,
    np.exp,
    np.log1p,
    np.tanh,
    np.floor,
    np.isnan,
    np.sign,
    np.transpose,
    np.flip,
]
NUMBERS = [
    0,
    1,
    3,
    -2,
    100,
    0.5,
    -1.25,
    True,
    np.float32(1.5),
    np.uint8(7),
    np.int64(-3),
    np.float64(0.1),
]
INDICES = [
    0,
    -1,
    None,
    ...,
    slice(1, None),
    slice(None, None, -1),
    slice(None, -1, 2),
    (..., 1),
    (slice(None), None),
]


def with_operand(function, number, reverse):
    return lambda x, y: function(number, x) if reverse else function(x, number)


steps = st.one_of(
    st.sampled_from(BINARY),
    st.builds(with_operand, st.sampled_from(BINARY), st.sampled_from(NUMBERS), st.booleans()),
    st.sampled_from(UNARY).map(lambda f: lambda x, y: f(x)),
    st.sampled_from([2, 3, 0.5, -1.0]).map(lambda e: lambda x, y: x**e),
    st.sampled_from(INDICES).map(lambda i: lambda x, y: x[i]),
    # What a float that is out of range becomes is not defined, in NumPy either.
    st.sampled_from(NUMERIC_DTYPES).map(
        lambda d: lambda x, y: (x if d.kind in "fb" or x.dtype.kind != "f" else x > 0).astype(d)
    ),
    st.just(lambda x, y: np.where(x > y, x, y)),
    st.just(lambda x, y: x.reshape(-1)),
)
shapes = st.sampled_from(
    [
        ((), ()),
        ((5,), ()),
        ((5,), (5,)),
        ((4, 4), (4,)),
        ((3, 1, 3), (2, 3)),
        ((70, 41, 3), (3,)),
        ((0, 2), (2,)),
    ]
)


def sample(shape, dtype, seed):
    values = np.random.default_rng(seed).normal(0, 40, (5, *shape))
    return (
        np.abs(values)
        if dtype.kind == "u"
        else values > 0
        if dtype.kind == "b"
        else values.clip(-120, 120)
    ).astype(dtype)


@settings(
    max_examples=600,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.lists(steps, min_size=1, max_size=4),
    shapes,
    st.sampled_from(NUMERIC_DTYPES),
    st.sampled_from(NUMERIC_DTYPES),
)
def test_expressions(chain, shape_pair, first, second):
    def function(x, y):
        for step in chain:
            x = step(x, y)
        return x

    data = sample(shape_pair[0], first, 0), sample(shape_pair[1], second, 1)
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = list(map(function, *data))
        except (TypeError, ValueError, IndexError, OverflowError):
            assume(False)
        dataset = Dataset.from_tensor_slices(data).map(function)
        assume(is_native(dataset))
        assert_same(dataset, expected)
        assert_same(dataset.batch(5), [np.stack(expected)])


@pytest.mark.parametrize("source", NUMERIC_DTYPES, ids=str)
def test_every_cast(source, cpu_variant):
    bits = np.random.default_rng(0).integers(0, 256, 8 * 3001, np.uint8)
    values = bits % 2 > 0 if source.kind == "b" else bits.view(source)
    with np.errstate(all="ignore"):
        if source.kind == "f":
            halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(source)
            values = np.concatenate([values, halves, halves * source.type(1 + 2.0**-11)])
        for target in NUMERIC_DTYPES:
            defined = (
                values[(values >= 0) & (values < 127)]
                if source.kind == "f" and target.kind in "iu"
                else values
            )
            dataset = Dataset.from_tensors(defined).map(lambda x, target=target: x.astype(target))
            assert is_native(dataset)
            assert_same(dataset, [defined.astype(target)])


def assert_like_numpy(function, rows):
    assert_same(natively(Dataset.from_tensor_slices(rows).map(function)), map(function, rows))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_int64s_convert_on_either_side_of_32_bits(dtype, cpu_variant):
    rows = np.random.default_rng(0).integers(-(2**31), 2**31, (4, 300))
    rows[1, 70], rows[2, 0], rows[3, 255] = 2**31, -(2**31) - 1, 2**62 + 1
    assert_like_numpy(lambda x: x.astype(dtype), rows)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_a_table_of_bytes_gives_each_entry(dtype, cpu_variant):
    table = np.random.default_rng(0).permutation(256).astype(dtype)
    assert_like_numpy(lambda x: table[x], np.arange(2 * 1001).astype(np.uint8).reshape(2, -1))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
@pytest.mark.parametrize("rank", [0, 9, 2500, 4990, 4999])
def test_one_rank_of_a_long_line(dtype, rank, cpu_variant):
    rows = (np.random.default_rng(rank).random((40, 5000)) * 200).astype(dtype)
    rows[0], rows[1], rows[2, ::2] = np.sort(rows[0]), 7, 0
    if dtype is np.float32:
        rows[3, :3], rows[4, ::3], rows[5, :20] = np.nan, np.nan, np.inf
    assert_like_numpy(lambda x: np.partition(x, rank)[rank], rows)


@pytest.mark.parametrize(
    "edges", [np.linspace(0, 1, 65) ** 4, [0, 0.5, 0.5, 1], [-np.inf, 0.2, 1], [0.5, 0.5]]
)
def test_a_long_line_falls_into_uneven_bins(edges):
    rows = np.random.default_rng(0).random((2, 9000)) ** 2
    rows[0, : len(edges)], rows[1, 0] = edges, np.nan
    assert_like_numpy(lambda x: np.histogram(x, edges)[0], rows)


@pytest.mark.parametrize(
    "function", [math.factorial, lambda n: math.comb(3 * n, n), lambda n: math.comb(7, n)]
)
def test_counts_past_their_limits_are_pythons(function):
    dataset = Dataset.range(-1, 23).map(lambda n: function(int(n)) % 1009)
    assert rows_of(dataset) == [Failure("ValueError"), *(function(n) % 1009 for n in range(23))]


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(4, 2), (8, 4), (9, 5), (32, 16), (33, 47), (3, 70), (130, 67)])
def test_transposes_of_any_size(dtype, shape, cpu_variant):
    def function(x):
        padded = np.zeros((shape[1] + 2, shape[0] + 3), dtype)
        padded[1:-1, 3:] = x.T
        return x.T, x[::-1].T, np.stack([x, x + 1]).transpose(0, 2, 1), padded

    check(function, np.random.default_rng(0).integers(0, 200, (3, *shape)).astype(dtype))


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8"])
@pytest.mark.parametrize("axis", [None, 0, -1])
@pytest.mark.parametrize(
    "index", [np.s_[..., 0], np.s_[1:, 1:, 2], np.s_[::-1], np.s_[::2, 3:], np.s_[2, ::-1, 1]]
)
def test_reductions_of_a_long_view(index, axis, dtype):
    def function(x):
        return x[index].sum(axis), x[index].max(axis), x[index].sum((0, -1)[: x[index].ndim])

    rows = np.random.default_rng(0).integers(0, 200, (3, 5, 140, 3)).astype(dtype)
    assert_same(natively(Dataset.from_tensor_slices(rows).map(function)), list(map(function, rows)))


@pytest.mark.parametrize("dtype", ["i8", "f4", "f8"])
@pytest.mark.parametrize("right", [(3,), (3, 1), (3, 20), (1, 1, 3, 2)])
@pytest.mark.parametrize("left", [(300, 301, 3), (2, 5, 1, 3), (2, 7, 3)])
def test_a_stack_times_one_matrix(left, right, dtype):
    generator = np.random.default_rng(0)
    rows, other = (generator.integers(-9, 9, size).astype(dtype) for size in ((2, *left), right))
    actual = natively(Dataset.from_tensor_slices(rows).map(lambda x: x @ other))
    for result, row in zip(actual, rows, strict=True):
        np.testing.assert_array_equal(result, row @ other, strict=True)


@pytest.mark.parametrize("ufunc", [np.add, np.subtract, np.multiply, np.true_divide])
def test_arithmetic_on_every_float16(ufunc, cpu_variant):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    rows = np.stack([halves, np.random.default_rng(0).permutation(halves)])[None]
    with np.errstate(all="ignore"):
        assert_like_numpy(lambda x: (ufunc(x[0], x[1]), ufunc(x[0, 3:], 0.1)), rows)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x**3, x**4),
        lambda x: (np.maximum(x, 9), np.minimum(x, x[0, 0, 0]), x.clip(max=100).astype(np.uint8)),
        lambda x: (np.cumsum(x), x.cumsum(-1), x.cumsum(0)),
        lambda x: (np.maximum.accumulate(x, 2), np.minimum.accumulate(x.ravel())),
        lambda x: x[..., 0] @ x[..., 1].T,
        lambda x: (x[..., [2, 1, 0]], x[..., [2, 0, 1]], x[:, :2][:, [1, 0]], x[..., [1, 0]]),
    ],
)
def test_integers_that_wrap_around(function, dtype):
    rows = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, (3, 7, 9, 3)).astype(dtype)
    assert_like_numpy(function, rows)


def test_reversed_channels_are_a_copy():
    def function(x):
        x = x + 0
        swapped = x[..., [2, 1, 0]]
        swapped[0] = 0
        return x, swapped

    assert_like_numpy(function, np.arange(36).reshape(2, 2, 3, 3))


def test_counts_of_bytes():
    rows = np.array([[0, 255, 255, 7], [3, 3, 0, 1]], np.uint8)
    assert_like_numpy(lambda x: (np.bincount(x), np.bincount(x[::-1], x / 2, 300)), rows)
