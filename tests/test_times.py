"""Compiled arithmetic on dates and durations gives NumPy's values and units."""

import operator

import numpy as np
import pytest

from pipeline import Dataset
from tests.against_python import check
from tests.helpers import is_native

UNITS = ("Y", "3M", "M", "W", "D", "h", "15m", "s", "ms", "ns")
HOUR, CUT = np.timedelta64(1, "h"), np.datetime64("2001-02-03")
HOLIDAYS = np.array(["1970-01-01", "NaT", "2000-02-29"], "M8[D]")


def times(dtype, shape=(40,), seed=0):
    """Within two centuries of 1970, and a tenth NaT."""
    rng = np.random.default_rng(seed)
    values = rng.integers(-(2**32), 2**32, shape).astype(f"{dtype[:2]}[s]").astype(dtype)
    values[rng.random(shape) < 0.1] = "NaT"
    return values


@pytest.mark.parametrize("kind", ["M8", "m8"])
@pytest.mark.parametrize("source", UNITS)
def test_casts_between_units(kind, source):
    dtypes = [np.dtype(f"{kind}[{unit}]") for unit in UNITS[: None if source != "ns" else -1]]
    by_average = kind == "m8" and source in ("Y", "3M", "M", "ns")
    dtypes = [d for d in dtypes if not by_average or np.datetime_data(d)[0] not in ("Y", "M", "ns")]
    check(lambda t: tuple(t.astype(d) for d in dtypes), times(f"{kind}[{source}]", (8, 9)))


def test_every_day_of_the_calendar():
    days = np.arange(-900_000, 300_000).astype("M8[D]").reshape(12, -1)
    check(lambda t: (t.astype("M8[Y]"), t.astype("M8[M]").astype("M8[D]")), days)


@pytest.mark.parametrize(
    "function",
    [
        lambda t, d: (t - t.astype("M8[D]")) / np.timedelta64(1, "h"),
        lambda t, d: (t < CUT, t <= CUT, t == t, t != t, t > np.datetime64("1999-12")),
        lambda t, d: (t + d, d + t, t - d, CUT - t, t + 3, t - np.int8(3), HOUR + t),
        lambda t, d: (d * 3, 2.5 * d, d / 7, d / 0.3, d // 7, d // HOUR, d % HOUR, -d, abs(d)),
        lambda t, d: (np.isnat(t), np.isfinite(d), np.sign(d), d > 0, np.divmod(d, HOUR)),
        lambda t, d: (np.maximum(t, CUT), np.fmin(t, CUT), np.where(np.isnat(t), CUT, t)),
        lambda t, d: (t.astype("M8[M]").astype(int) % 12 + 1, d.astype(np.float32)),
        lambda t, d: (t.astype("datetime64[D]").astype(np.int64) + 3) % 7,
        lambda t, d: d.astype(np.int32).astype("M8[s]").astype("datetime64"),
        lambda t, d: np.where(d > HOUR, d, np.timedelta64("NaT")),
        lambda t, d: (t[..., None].astype("M8[D]") == HOLIDAYS).any(),
        lambda t, d: (t.max(), np.min(d), t[..., None].max(-1), np.diff(t[..., None].T)),
    ],
)
@pytest.mark.parametrize("shape", [(40,), (20, 3)])
def test_arithmetic(function, shape):
    check(function, times("M8[s]", shape), times("m8[m]", shape, seed=1))


def test_scalars_from_the_data():
    def shifted(t, n):
        day = np.datetime64(t, "D") + np.timedelta64(n, "W")
        return max(day, CUT), np.datetime64(int(n), "Y"), 1 if t < CUT else 2

    check(shifted, times("M8[s]"), np.arange(-20, 20))


@pytest.mark.parametrize(
    "function", [operator.add, lambda a, b: a * 4, lambda a, b: a.astype("m8[ms]") - b]
)
def test_an_overflow_is_left_to_numpy(function):
    spans = np.array([1, 2**62, -(2**62), 2**63 - 1, 5, -(2**63)], "m8[s]")
    check(function, spans, spans, most_in_python=0.5)


def test_the_clock_is_not_read_once_for_all():
    dataset = Dataset.from_tensor_slices(times("M8[s]")).map(lambda t: np.datetime64("now") - t)
    assert not is_native(dataset)
