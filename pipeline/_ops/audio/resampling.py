"""Changes a sound's sample rate, with soxr."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.optional import require
from ..._compiler.frontend.arguments import checked, integer_within
from ..._compiler.frontend.rules.pure_calls import fill_region_by_call
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import dtype_of, rank_of
from ..arrays import as_numbers

HIGHEST_RATE, _MOST_CHANNELS = 1 << 22, 256
#: Each block is resampled by itself, with a margin, so a crop has the bits of the whole.
_BLOCK_SECONDS, _MARGIN_SAMPLES = 16, 512


def resampled_length(samples: Any, rate: Any, new_rate: Any) -> Any:
    """Rounded up, as by librosa and torchaudio."""
    return (samples * new_rate + rate - 1) // rate


def fill_resampled(
    read: Callable[[int, int], NDArray[Any]],
    samples: int,
    rates: tuple[int, int],
    start: int,
    into: NDArray[Any],
) -> None:
    """Sets `into` to the result from `start` on. `read(start, end)` gives the input, once."""
    rate, new_rate = rates
    soxr, period = require("soxr", "resampling"), rate // math.gcd(rate, new_rate)
    margin = period * -(-_MARGIN_SAMPLES * max(rate, new_rate) // (new_rate * period))
    block, new_block = _BLOCK_SECONDS * rate, _BLOCK_SECONDS * new_rate
    blocks = range(start // new_block, -(-(start + len(into)) // new_block))
    first = max(0, blocks.start * block - margin)
    source = read(first, min(samples, blocks.stop * block + margin))
    for number in blocks:
        low = max(0, number * block - margin)
        result = soxr.resample(source[low - first : (number + 1) * block + margin - first], *rates)
        begin = max(start, number * new_block)
        part = into[begin - start : (number + 1) * new_block - start]
        result = result[begin - low * new_rate // rate :][: len(part)]
        part[: len(result)], part[len(result) :] = result, 0


def _resample(x: Any, rate: Any, new_rate: Any, into: Any, start: int, channel: int = 0) -> None:
    x = x if x.ndim == 1 else x[:, channel : channel + into.shape[1]]
    if rate == new_rate:
        into[:] = x[start : start + len(into)]
    elif into.size:
        fill_resampled(lambda a, b: x[a:b], len(x), (int(rate), int(new_rate)), start, into)


@traceable
def resample(x: Any, rate: Any, new_rate: Any) -> Any:
    """The sound at `new_rate` hertz. `x` is floats, as `(samples,)` or `(samples, channels)`.

    Both rates are integers, and may come from the data. The length is rounded up. It needs soxr,
    whose high quality it has, as `librosa.resample` does.

    >>> second = np.zeros(16000, np.float32)
    >>> audio.resample(second, 16000, 8000).shape
    (8000,)
    """
    x = as_numbers("x", x)
    if dtype_of(x) not in (np.float32, np.float64) or rank_of(x) not in (1, 2):
        raise TypeError(
            f"x must be float32 or float64, as (samples,) or (samples, channels); "
            f"got {dtype_of(x)} of rank {rank_of(x)}"
        )
    rate = integer_within("rate", rate, 1, HIGHEST_RATE)
    new_rate = integer_within("new_rate", new_rate, 1, HIGHEST_RATE)
    if rank_of(x) == 2:
        x = checked(
            x,
            x.shape[1] <= _MOST_CHANNELS,
            f"x has over {_MOST_CHANNELS} channels; its samples must come first",
        )
    shape = resampled_length(x.shape[0], rate, new_rate), *x.shape[1:]
    return fill_region_by_call(_resample, "soxr", (x, rate, new_rate), dtype_of(x), shape)
