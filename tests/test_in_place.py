"""Writes inside branches and loops change an array in place, where nothing else can see that."""

import numpy as np
import pytest

import pipeline
from pipeline import Dataset
from tests.helpers import assert_same, configured, natively


def written(x, at, value):
    x = x.copy()
    x[at : at + 3] = value
    return x


def after_a_sum(x, k):
    x = x + 1
    x = pipeline.cond(k[0] > 4, lambda: written(x, k[1], 0), lambda: x)
    return pipeline.cond(k[2] > 4, lambda: x, lambda: written(written(x, k[3], 1), k[0], x[0]))


def still_read(x, k):
    x = x + 1
    return pipeline.cond(k[0] > 4, lambda: written(x, k[1], 0), lambda: x), x


def seen_through_a_view(x, k):
    x = x + 1
    view = x[::-1]
    return pipeline.cond(k[0] > 4, lambda: written(x, k[1], 0), lambda: view), view[-5:]


def swapped(x, k):
    a, b = x + 1, x + 2
    return pipeline.cond(k[0] > 4, lambda: (written(a, k[1], 0), b, b), lambda: (b, a, a[1:]))


def nested(x, k):
    x = x[k[3] :] + 1

    def inner():
        return pipeline.cond(k[1] > 4, lambda: written(x, k[2], x[-1]), lambda: x * 2)

    return written(pipeline.cond(k[0] > 4, inner, lambda: written(x, k[1], 7)), 2, 5)


def in_branches(x, k):
    x = x.copy()
    for i in range(4):
        if k[i] > 4:
            x[k[i] : k[i] + 3] = x[i]
        elif k[i] == 2:
            x = x[::-1] * 2
    return x


def in_a_loop(x, k):
    x = x.copy()
    for i in range(k[0]):
        x[i : i + k[1]] += x[i]
    return x


def in_nested_loops(x, k):
    x, first = x + 1, x + 1
    for i in range(k[0]):
        for j in range(k[1]):
            if (i + j) % 3:
                x[i + j : i + j + 2] = j
            elif j == k[2]:
                break
        if x[i] > 5:
            break
    return x, first


FUNCTIONS = [after_a_sum, still_read, seen_through_a_view, swapped, nested]
FUNCTIONS += [in_branches, in_a_loop, in_nested_loops]


@pytest.mark.parametrize("size", [16, 600, 9000])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_it_agrees_with_python(function, size, no_leaks):
    generator = np.random.default_rng(0)
    x, k = generator.random((60, size), np.float32), generator.integers(0, 10, (60, 4))
    before = x.copy()
    expected = [function(*row) for row in zip(x.copy(), k)]
    dataset = Dataset.from_tensor_slices((x, k)).map(function)
    for chunk_rows in 1, 7, 60:
        assert_same(natively(configured(dataset, chunk_rows=chunk_rows)), expected)
    assert np.array_equal(x, before)


@pytest.mark.parametrize("is_ragged", [False, True])
def test_many_writes_to_a_large_array_finish(is_ragged):
    """A copy for each write would move about a terabyte."""

    def function(x, count):
        x = x.copy()
        for i in range(count):
            for j in range(i % 3):
                x[i + j] += 1
            if i % 2:
                x[i : i + 2] = 7
        return x

    rows = [np.zeros((8 << 20) + is_ragged * row, np.uint8) for row in range(3)]
    counts = [60_000, 30_000, 10]
    dataset = Dataset.from_tensor_slices((rows if is_ragged else np.stack(rows), counts))
    assert_same(natively(dataset.map(function)), list(map(function, rows, counts)))


MEANS = np.float32([0.5, 0.25, 3])


def each_channel(x):
    for c in range(3):
        x[..., c] = (x[..., c] - MEANS[c]) / 3
    return x


def channels_out_of_order(x):
    x[:, :, -1] *= 2
    x[:, :, 0] *= 3
    between = x.copy()
    x[:, :, 1] *= 5
    return x, between


def a_channel_twice(x):
    for c in 0, 2, -1:
        x[..., c] += 1
    return x


def channels_differently(x):
    x[..., 0] += 1
    x[..., 1] *= 2
    x[..., 2] = x[..., 0] + 1
    return x


@pytest.mark.parametrize(
    "function", [each_channel, channels_out_of_order, a_channel_twice, channels_differently]
)
def test_arithmetic_on_channels_agrees_with_python(function):
    images = np.random.default_rng(0).random((3, 5, 6, 3), np.float32)
    dataset = Dataset.from_tensor_slices(images).map(function)
    assert_same(natively(dataset), map(function, images.copy()))
