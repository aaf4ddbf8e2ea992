"""SpecAugment."""

from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import rank_of
from .. import random
from ..arrays import as_numbers

_MOST_MASKS = 64


@traceable
def spec_augment(
    spectrogram: Any,
    frequency_masks: int = 2,
    frequency_width: int = 27,
    time_masks: int = 2,
    time_width: int = 100,
    *,
    value: Any = 0,
    time_axis: int = -1,
) -> Any:
    """Sets random bands of frequencies, and random spans of time, to `value`, as SpecAugment does.

    Each mask's width is drawn from 0 to its greatest, and then its place. The last two axes are
    frequency and time, as `whisper_features` gives them. For `mel_spectrogram`, whose frames come
    first, give `time_axis=-2`. Any earlier axes, such as channels, share the masks.

    >>> random.set_seed(0)
    >>> audio.spec_augment(np.ones((3, 8), int), 0, 0, time_masks=2, time_width=4)
    array([[1, 1, 1, 1, 1, 0, 0, 0],
           [1, 1, 1, 1, 1, 0, 0, 0],
           [1, 1, 1, 1, 1, 0, 0, 0]])
    """
    result = as_numbers("spectrogram", spectrogram).copy()
    if rank_of(result) < 2:
        raise ValueError(f"spectrogram must have two axes or more, got {rank_of(result)}")
    checks.choice("time_axis", time_axis, [-1, -2])
    kinds = {
        "frequency": (frequency_masks, frequency_width, -3 - time_axis),
        "time": (time_masks, time_width, time_axis),
    }
    for name, (masks, widest, axis) in kinds.items():
        size = result.shape[axis]
        most = np.minimum(checks.integer(f"{name}_width", widest, at_least=0), size)
        for _ in range(checks.integer(f"{name}_masks", masks, at_least=0, at_most=_MOST_MASKS)):
            width = random.integers(most, endpoint=True)
            start = random.integers(size - width, endpoint=True)
            result[(..., slice(start, start + width), *[slice(None)] * (axis == -2))] = value
    return result
