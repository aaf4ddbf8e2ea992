"""The one function of timm's transforms that is not traced through."""

from typing import Any

import numpy as np

from .libraries import Original, translates
from .pillow.images import UINT8, Mode, integer, like, mode_of, number
from .pillow.tones import constant, looked_up, tones_of


@translates("timm.data.auto_augment", "solarize_add")
def _solarize_add(original: Original, img: Any, add: Any, thresh: Any = 128, **unused: Any) -> Any:
    """The original would compute each of its table's 256 levels apart."""
    if mode_of(img) not in (Mode.L, Mode.RGB):
        return img
    levels = constant(np.arange(256))
    table = np.where(levels < number(thresh), np.clip(levels + integer(add), 0, 255), levels)
    return like(img, looked_up(tones_of(img), table.astype(UINT8)[None]))
