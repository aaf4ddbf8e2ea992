"""Kernels choose their method by the sizes. These rows are long enough to reach each method."""

import numpy as np
import pytest

from pipeline import Dataset
from tests.against_python import check
from tests.helpers import assert_same

SIZE = 5000
FEW = np.array([0, 17, 18, 4000, SIZE - 1])
MOST = np.delete(np.arange(SIZE), FEW)
EDGES = np.linspace(-3, 3, 40) ** 3
CALLS = [
    "np.median(x), np.percentile(x, [0.1, 2]), np.quantile(x, 0.99), np.sort(x)[9]",
    "np.partition(x, 3)[3], np.partition(x, -2)[-2], np.nanmedian(x)",
    "x.reshape(-1, 4).argmax(1), x.reshape(-1, 10).argmin(1), x.reshape(-1, 1).argmax(1)",
    "np.delete(x, FEW), np.insert(x, FEW, 1), x[MOST], x.reshape(-1, 1)[MOST]",
    "z = x.copy(); z[MOST] = y[5:]; w = x.copy(); w[MOST] = 1; z, w",
    "np.flatnonzero(x == y), x[x == y], np.flatnonzero(x != y)",
    "np.repeat(x, k % 7), np.repeat(x, k // 40)",
    "z = x.copy(); np.maximum.at(z, k, y); w = x.copy(); np.minimum.at(w, k * 99, y); z, w",
    "np.histogram(x, EDGES)[0], np.histogram(x, 7, (-2, 5))[0]",
    "z = np.zeros(SIZE, x.dtype); z[k] = 1; z, np.ones_like(x), np.full(SIZE + k[0], x[0])",
    "a, b = x.reshape(50, -1), y.reshape(50, -1); np.block([[a, b[:, :9]], [b[:7], a[:7, :9]]])",
    "a = x.reshape(2, 50, -1); np.block([[a[..., : k[0]], a[..., k[0] :]], [a[:, :3]]])",
    "np.eye(40 + k[0], 30, k[1] - 9, x.dtype), np.tri(k[0], 33, 2)",
    "np.stack([x, y], -1), np.stack([x[::-1], y, x], 1), np.column_stack([x, y, y, x])",
    "a = x[2:].reshape(2, -1, 3); np.dstack([a[..., 2], a[:, ::-1, 0], a[::-1, :, 1]])",
    "np.dstack([x, y, x, y, x]), np.stack([x, y]), np.stack([x[k[0] :], y[k[0] :]], -1)",
    "a = k[2:].astype(np.uint8).reshape(-1, 3)[::-1]; a[:, 0].copy(), a[:9, 2].copy()",
    "np.triu(x.reshape(50, -1), k[0])",
    "np.arange(0.1, 900 + k[0], 0.3, np.float32), np.arange(k[0], -900, -7, np.int16)",
    "z = x + y; b = z.tobytes(); z[0] = 1; b, z, np.divmod(k - 9, -7), x % 3",
    "np.packbits(x > 0), np.unpackbits(k.astype(np.uint8), bitorder='little')",
    "np.packbits(k * 9), np.packbits((k * 9).astype(np.int8)[3:], bitorder='little')",
    "np.partition((k * 9 - 200).astype(np.int16), 9)[9], np.median(k.astype(np.int8))",
]


def function_of(call):
    *statements, result = call.split("; ")
    scope = dict(globals())
    exec("\n    ".join(["def function(x, y, k):", *statements, f"return {result}"]), scope)
    return scope["function"]


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8"])
@pytest.mark.parametrize("call", CALLS)
def test_calls(call, dtype, cpu_variant):
    generator = np.random.default_rng(0)
    x, y = generator.normal(0, 30, (2, 4, SIZE)).round(1)
    x[1], y[1, :99] = np.sort(x[1]), x[1, :99]
    x, y = ((v if dtype[0] == "f" else v.astype(int)).astype(dtype) for v in (x + 0, y + 0))
    if dtype[0] == "f":
        x[2, generator.integers(0, SIZE, 300)] = np.nan
    check(function_of(call), x, y, generator.integers(0, 50, (4, SIZE)))


@pytest.mark.parametrize("dtype", ["i8", "f4", "f8"])
@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolutions(mode, dtype, cpu_variant):
    def function(a, v):
        return np.convolve(a, v, mode), np.correlate(a, v, mode), np.correlate(a, a, mode)

    generator = np.random.default_rng(0)
    for sizes in [(1000, 1), (1000, 5), (577, 64), (700, 300), (640, 630), (70, 900)]:
        # Whole numbers are summed exactly, in any order.
        check(function, *(generator.integers(-9, 9, (2, size)).astype(dtype) for size in sizes))


@pytest.mark.parametrize("is_str", [False, True])
def test_text(is_str):
    def function(raw):
        text = raw.decode() if is_str else raw
        found = [text.find(part) + 1000 * text.count(part) for part in parts]
        tests = text.isascii(), text.islower(), text.isalpha(), len(text)
        changed = text.replace(parts[0], parts[1]), text.replace(parts[2], parts[1]).center(150)
        return *found, *tests, *changed, len(text.splitlines()), text[3:-2] * 2 + text + text

    parts = ["a", "b", "ab", "aba", "b" * 16, "a" * 17]
    parts = parts if is_str else [part.encode() for part in parts]
    generator = np.random.default_rng(0)
    alphabets = "ab", "a" * 30 + "b", "a" + "b" * 30, "ab" * 20 + "A\n\r", "ab" * 40 + "é\u2028"
    texts = [
        "".join(generator.choice(list(letters), size)).encode()
        for letters in alphabets
        for size in (*range(0, 40, 3), 63, 64, 65, 130, 700)
    ]
    check(function, texts)


@pytest.mark.parametrize("size", [100, 5000, 40_000])
def test_each_result_has_memory_of_its_own(size, no_leaks):
    rows = np.arange(40 * size, dtype=np.float32).reshape(40, size)
    got = list(Dataset.from_tensor_slices(rows).map(lambda x: (x + 1, x + 1, x[::-1] * 2)))
    for first, _, _ in got:
        first[:] = 0
    assert np.array_equal([row[1] for row in got], rows + 1)
    assert np.array_equal([row[2] for row in got], rows[:, ::-1] * 2)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("special", [-1, 0.5, 1, 2])
def test_an_exponent_that_is_repeated_gives_numpys_bits(special, dtype, cpu_variant):
    def power(x, exponent):
        return x ** np.broadcast_to(exponent, x.shape)

    rows = np.random.default_rng(0).random((2, SIZE)).astype(dtype), np.array([special, 1.3], dtype)
    assert_same(Dataset.from_tensor_slices(rows).map(power), list(map(power, *rows)))


def test_mirrored_pixels_of_every_width(cpu_variant):
    generator = np.random.default_rng(0)
    images = [generator.integers(0, 256, (2, width, 3), np.uint8) for width in range(1, 70)]
    mirrored = Dataset.from_tensor_slices(images).map(lambda x: x[:, ::-1])
    assert_same(mirrored, [x[:, ::-1] for x in images])


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (2, 700)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint64])
def test_any_and_all_of_unsigned_integers(shape, dtype):
    def function(x):
        along = (np.all(x, -1), x.any(0, keepdims=True), x.T.all(0)) if shape else ()
        return x.all(), np.any(x), *along

    chances = np.array([0, 0.001, 0.5, 0.999, 1]).reshape(-1, *[1] * len(shape))
    check(function, (np.random.default_rng(0).random((5, *shape)) < chances).astype(dtype) * 128)
