"""Reads the TIFFs whose samples Pillow would cut to 8 bits, or cannot read at all."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.errors import DataError
from ..._base.optional import require

MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_FEATURE = "a TIFF with deep samples or extra bands"
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_ORIENTATION_TAG = 0x112


def too_many_pages(count: int) -> DataError:
    return DataError(f"the TIFF is a stack of {count} pages; expand_animations=True gives them all")


def _upright(samples: NDArray[Any], code: int) -> NDArray[Any]:
    samples = samples.swapaxes(0, 1) if code in (5, 6, 7, 8) else samples
    return samples[:: -1 if code in (3, 4, 7, 8) else 1, :: -1 if code in (2, 3, 6, 7) else 1]


def _samples_of(page: Any) -> NDArray[Any]:
    if page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        raise DataError(f"its colours are {page.photometric!r}, and not grey or RGB")
    if page.dtype is None or page.dtype.kind not in "iuf" or page.imagedepth > 1:
        raise DataError("its samples are not a plane of real numbers")
    if page.compression != 1:
        require("imagecodecs", _FEATURE)
    planes = page.asarray(maxworkers=1).reshape(page.shaped)[:, 0]
    samples = np.concatenate(planes, axis=-1)
    if page.photometric == _WHITE_IS_ZERO and samples.dtype.kind == "u":
        samples = (2**page.bitspersample - 1) - samples
    return _upright(samples, int(page.tags.valueof(_ORIENTATION_TAG, 1)))


def stored_samples(contents: bytes, max_pixels: int, all_frames: bool) -> NDArray[Any]:
    """As `(height, width, bands)`. With `all_frames`, a stack has a first axis for its pages."""
    tifffile = require("tifffile", _FEATURE)
    try:
        with tifffile.TiffFile(io.BytesIO(contents)) as file:
            first = file.pages[0]
            pages = [page for page in file.pages if page.shape == first.shape]
            if len(pages) > 1 and not all_frames:
                raise too_many_pages(len(pages))
            height, width = first.imagelength, first.imagewidth
            if height * width * len(pages) * -(-first.samplesperpixel // 4) > max_pixels:
                raise DataError(f"it is {width}x{height}, more than {max_pixels=}")
            stack = list(map(_samples_of, pages))
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # a damaged file gives errors of every type
        raise DataError(f"cannot decode the image: {error}") from None
    return np.stack(stack) if len(stack) > 1 else np.ascontiguousarray(stack[0])
