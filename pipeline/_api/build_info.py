from typing import Any

from .._base import machine
from .._runtime.core import native


def build_info() -> dict[str, Any]:
    """What this installation runs on: its vector kernels, its codecs, and the pool's width.

    A codec of None was missing at build time, so Pillow decodes that format.

    >>> pipeline.build_info()["threads"] >= 1
    True
    """
    return {
        "cpu": native.cpu_variant(),
        **native.codec_libraries(),
        "threads": machine.pool_width(),
    }
