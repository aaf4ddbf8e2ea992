"""Everyday calls of NumPy compile, and give its results for any dtype, size and value.

PIPELINE_VARIANTS=count tries each call on that many kinds of awkward data.
"""

import linecache
import math
import os
import random
import textwrap
import warnings
import zlib

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided, sliding_window_view

from pipeline import Dataset
from pipeline._runtime.core.leaves import NUMERIC_DTYPES
from tests.functions import SPECIAL
from tests.helpers import Failure, assert_same, counting_python, is_native, rows_of
from tests.numpy_calls import EXACT, REFUSED, ROUNDED
from tests.test_functions import plain_loop

VARIANTS = int(os.environ.get("PIPELINE_VARIANTS", "1"))
ROWS = 3


def function_of(call):
    *statements, result = call.splitlines()
    body = textwrap.indent("\n".join([*statements, f"return ({result},)"]), "    ")
    scope = {"np": np, "math": math, **{f.__name__: f for f in (as_strided, sliding_window_view)}}
    source = f"def function(v, w, M, S, T, k, n, z):\n{body}\n"
    name = f"<{zlib.crc32(source.encode())}>.py"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), scope)
    return scope["function"]


def row_of(generator, dtype, sizes, special=0):
    def values(*shape):
        drawn = generator.normal(0, 3, shape)
        if dtype.kind != "f":
            return (drawn > 0 if dtype.kind == "b" else drawn.astype(int)).astype(dtype)
        is_special = generator.random(shape) < special
        return np.where(is_special, generator.choice(SPECIAL[:-2], shape), drawn).astype(dtype)

    length, height, width = sizes
    vectors = values(length), values(length)
    arrays = values(height, width), values(width, width), values(height, width, 3)
    pairs = np.stack(vectors, -1).astype(np.promote_types(dtype, np.float32))
    numbers = generator.integers(0, 6, length), generator.integers(1, 4)
    return *vectors, *arrays, *numbers, pairs.view(np.result_type(pairs, 1j))[:, 0].copy()


def columns_of(rows, ragged):
    return tuple(list(c) if ragged and np.ndim(c[0]) else np.stack(c) for c in zip(*rows))


def leaves_of(result):
    """Complex arrays count as two, so that each part may be a NaN of any sign."""
    if isinstance(result, tuple):
        return [leaf for item in result for leaf in leaves_of(item)]
    return [result.real, result.imag] if np.iscomplexobj(result) else [result]


def assert_near(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    error = float(np.finfo(expected.dtype).eps) ** 0.6 if expected.dtype.kind == "f" else 0
    scale = np.abs(expected[np.isfinite(expected)].astype(float)).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=error, atol=error * scale)


def check(call, columns):
    """Returns how many rows Python had to run."""
    function = function_of(call)
    with warnings.catch_warnings(action="ignore"):
        expected = plain_loop(function, columns)
        with counting_python() as calls:
            rows = rows_of(Dataset.from_tensor_slices(columns).map(function))
    for row, wanted in zip(rows, expected, strict=True):
        if isinstance(row, Failure) or isinstance(wanted, Failure):
            assert_same([row], [wanted])
            continue
        for at, pair in enumerate(zip(leaves_of(row), leaves_of(wanted), strict=True)):
            try:
                assert_near(*map(np.asarray, pair)) if call in ROUNDED else assert_same(*zip(pair))
            except AssertionError as error:
                raise AssertionError(f"result {at}: {pair[0]!r} is not {pair[1]!r}") from error
    return len(calls)


def usual_columns(ragged=False):
    generator = np.random.default_rng(0)
    sizes = [(41, 6, 5), (24, 7, 4), (9, 5, 5)] if ragged else [(40, 6, 5)] * ROWS
    return columns_of([row_of(generator, np.dtype(np.float32), each) for each in sizes], ragged)


@pytest.mark.parametrize("call", EXACT + ROUNDED)
def test_call_is_native(call):
    for ragged in (False, True):
        columns = usual_columns(ragged)
        left = check(call, columns)
        assert not left, Dataset.from_tensor_slices(columns).map(function_of(call)).explain()


@pytest.mark.parametrize("call", EXACT + ROUNDED)
def test_call_on_awkward_data(call):
    for variant in range(VARIANTS):
        chance = random.Random(f"{call}{variant}")
        dtype = chance.choice([*NUMERIC_DTYPES, *NUMERIC_DTYPES[-2:] * 4])
        generator, ragged = np.random.default_rng(chance.getrandbits(32)), chance.random() < 0.5
        choices = [(0, 1, 2, 5, 8, 33, 300), (0, 1, 3, 4, 6, 7), (1, 3, 4, 4, 5, 9)]
        sizes = [[chance.choice(each) for each in choices] for _ in range(ROWS)]
        special = chance.choice([0, 0.05, 0.5])
        rows = [row_of(generator, dtype, sizes[row * ragged], special) for row in range(ROWS)]
        try:
            check(call, columns_of(rows, ragged))
        except AssertionError as error:
            error.add_note(f"variant {variant}: {dtype}, sizes {sizes}, ragged {ragged}")
            raise


@pytest.mark.parametrize("call", REFUSED)
def test_call_stays_python(call):
    columns = usual_columns()
    check(call, columns)
    assert not is_native(Dataset.from_tensor_slices(columns).map(function_of(call)))
