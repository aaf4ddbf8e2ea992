"""Compiled arithmetic is as accurate as NumPy's, under the caller's `np.errstate`."""

import numpy as np
import pytest

from pipeline import Dataset, io
from tests.helpers import as_python, assert_same, encoded, natively, picture

PLANES = np.full((3, 700, 700), 253, np.float32)
LAYOUTS = [
    (lambda x: x.transpose(1, 2, 0), (0, 1)),
    (lambda x: x.reshape(3, -1).T, 0),
    (lambda x: np.moveaxis(x, 0, -1)[::-1], (0, 1)),
    (lambda x: x.T, None),
    (lambda x: x.transpose(1, 2, 0) * np.float32(1), (0, 1)),
    (lambda x: x[:, ::2], (1, 2)),
]


@pytest.mark.parametrize("reduce", [np.sum, np.mean, np.var])
@pytest.mark.parametrize(("view", "axis"), LAYOUTS)
def test_a_reduction_is_as_accurate_as_numpys_in_any_layout(reduce, view, axis):
    (found,) = natively(Dataset.from_tensors(PLANES).map(lambda x: reduce(view(x), axis)))
    exact = reduce(view(PLANES).astype(np.float64), axis)
    numpys_error = np.abs(reduce(view(PLANES), axis) - exact).max()
    assert np.abs(found - exact).max() <= 2 * numpys_error + 1e-5 * max(1, np.max(exact))


@pytest.mark.parametrize(
    "product", [lambda x: np.dot(x, x), lambda x: x[None] @ np.stack([x, x], 1), lambda x: x @ x]
)
def test_a_long_product_is_accurate(product):
    signal = np.full(1 << 20, 0.1, np.float32)
    signals = Dataset.from_tensors(signal.tobytes())
    (found,) = natively(signals.map(lambda raw: product(np.frombuffer(raw, np.float32))))
    np.testing.assert_allclose(found, np.square(signal, dtype=float).sum(), rtol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "product",
    [
        lambda a, b: a @ b,
        lambda a, b: a @ b[0],
        lambda a, b: a[0] @ b,
        lambda a, b: b.swapaxes(1, 2) @ a.swapaxes(1, 2),
        lambda a, b: a @ a.swapaxes(1, 2),
    ],
)
def test_stacks_of_small_products_are_exact_for_whole_numbers(product, dtype, cpu_variant):
    generator = np.random.default_rng(0)
    sizes = [(16, 16, 16), (2, 1, 2), (17, 3, 3), *generator.integers(2, 17, (40, 3))]
    pairs = [
        tuple(generator.integers(-99, 99, (5, *shape)).astype(dtype) for shape in ((m, k), (k, n)))
        for m, k, n in sizes
    ]
    columns = (Dataset.from_tensor_slices(list(column)) for column in zip(*pairs))
    assert_same(natively(Dataset.zip(*columns).map(product)), [product(*pair) for pair in pairs])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("product", [np.dot, np.matmul])
def test_grey_levels_are_numpys(dtype, product):
    weights = np.array([0.299, 0.587, 0.114], dtype)
    ramp = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    greys = Dataset.from_tensors(ramp).map(lambda x: product(x, weights).astype(np.uint8))
    assert_same(natively(greys), [product(ramp, weights).astype(np.uint8)])


@pytest.mark.parametrize(
    "build",
    [
        lambda rows, f: rows.map(f).prefetch(2),
        lambda rows, f: rows.map(as_python(f), 2),
        lambda rows, f: rows.map(as_python(f)).prefetch(2),
        lambda rows, f: rows.map(as_python(f), 1, executor="process"),
        lambda rows, f: rows.interleave(lambda x: Dataset.from_tensors(x).map(f), 2, 1, 2),
        lambda rows, f: Dataset.from_generator(lambda: map(f, np.float32([1, 0]))).prefetch(2),
    ],
)
def test_errstate_reaches_every_thread_and_process(build):
    dataset = build(Dataset.from_tensor_slices(np.float32([1, 0])), lambda x: x / x)
    with np.errstate(all="raise"), pytest.raises(FloatingPointError):
        list(dataset)
    with np.errstate(all="ignore"):
        assert_same(dataset, np.float32([1, np.nan]))


def test_explain_counts_the_rows_that_python_did_again():

    files = [encoded(picture(8, 8), format) for format in ("JPEG", "GIF", "BMP", "PNG")]
    decoded = Dataset.from_tensor_slices(files).map(io.decode_image)
    large = Dataset.from_tensor_slices([5, 2**62]).map(lambda t: int(t) * 4 % 86_400)
    for dataset, counts in ((decoded, "2 of 4"), (large, "1 of 2")):
        assert "Python" not in dataset.explain()
        list(dataset)
        assert f"Python did {counts} elements" in dataset.explain()
