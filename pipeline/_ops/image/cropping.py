"""Ops that crop or pad an image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._base import checks
from ..._compiler.frontend.arguments import bounded, checked, integer_within, shape_argument
from ..._compiler.frontend.control.each import for_each
from ..._compiler.frontend.emit import call
from ..._compiler.frontend.rules.loops import FLOAT32
from ..._compiler.frontend.state import traceable
from ..._compiler.frontend.tracer import Tracer, rank_of, shape_of
from ..._compiler.ir import SIZE, Effect, Op, ops
from .. import random
from ..arrays import as_numbers, as_scalar, packed
from .common import HEIGHT, as_images, as_pair, height_and_width, positive_range, seeded

_RANDOM_DISTORTED_BOX = Op(
    "random_distorted_box",
    lambda *inputs, **_: [SIZE] * 4,
    ("stream", "areas", "ratios", "attempts"),
    Effect.DRAWS,
)
_MOST_ATTEMPTS = 1_000_000


def _box(top: Any, left: Any, height: Any, width: Any) -> list[Any]:
    return [
        integer_within("offset_height", top, 0),
        integer_within("offset_width", left, 0),
        integer_within("target_height", height, 1),
        integer_within("target_width", width, 1),
    ]


def _cropped(image: Any, *corner_and_size: Any) -> Any:
    return call(ops.CROP, image, *_box(*corner_and_size))[0]


@traceable
def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Any:
    """The box with that top left corner and size, which must lie inside the image.

    Straight after a decode, only the box is decoded.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.crop_to_bounding_box(photo, 10, 20, 30, 40).shape
    (30, 40, 3)
    """
    return _cropped(as_images(image), offset_height, offset_width, target_height, target_width)


def _padded(image: Any, before: Sequence[Any], after: Sequence[Any]) -> Any:
    return np.pad(image, [*[(0, 0)] * (rank_of(image) - 3), *zip(before, after), (0, 0)])


@traceable
def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Any:
    """The image at that offset from the top left, on zeros of the target size. It must fit.

    >>> square = np.uint8([[[1], [2]], [[3], [4]]])
    >>> image.pad_to_bounding_box(square, 0, 1, 2, 4)[..., 0]
    array([[0, 1, 2, 0],
           [0, 3, 4, 0]], dtype=uint8)
    """
    image = as_images(image)
    top, left, height, width = _box(offset_height, offset_width, target_height, target_width)
    below, beside = height - top - image.shape[HEIGHT], width - left - image.shape[HEIGHT + 1]
    problem = f"an image of shape {shape_of(image)} does not fit in the target at that offset"
    image = checked(image, (below >= 0) & (beside >= 0), problem)
    return _cropped(_padded(image, (top, left), (below, beside)), 0, 0, height, width)


def _centred(image: Any, height: Any, width: Any, offset_for: Any) -> Any:
    wanted = _box(0, 0, height, width)[2:]
    spare = [own - side for own, side in zip(image.shape[HEIGHT:-1], wanted)]
    lacking = [np.maximum(-extra, 0) for extra in spare]
    top, left = (offset_for(np.maximum(extra, 0)) for extra in spare)
    # Cropping comes first, so that it can move into a resize or a decoder.
    kept = [side - gap for side, gap in zip(wanted, lacking)]
    (part,) = call(ops.CROP, image, top, left, *kept)
    padded = _padded(part, [gap // 2 for gap in lacking], [gap - gap // 2 for gap in lacking])
    return _cropped(padded, 0, 0, *wanted)


@traceable
def resize_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Any:
    """Reaches the target size by cropping the centre, or padding evenly with zeros.

    >>> row = np.uint8([[[50], [100], [150]]])
    >>> image.resize_with_crop_or_pad(row, 1, 5)[0, :, 0]
    array([  0,  50, 100, 150,   0], dtype=uint8)
    """
    return _centred(as_images(image), target_height, target_width, lambda spare: spare // 2)


@traceable
def center_crop(image: Any, size: Any) -> Any:
    """The centre, as torchvision's `CenterCrop`. An image that is too small is padded with zeros.

    `size` is `(height, width)`, or an integer for a square.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.center_crop(photo, 64).shape
    (64, 64, 3)
    """
    height, width = height_and_width(as_pair(size))
    return _centred(as_images(image), height, width, lambda spare: np.rint(spare / 2).astype(int))


@traceable
def central_crop(image: Any, central_fraction: Any) -> Any:
    """The middle `central_fraction`, up to 1, of the height and of the width.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.central_crop(photo, 0.5).shape
    (48, 64, 3)
    """
    image, share = as_images(image), as_scalar("central_fraction", central_fraction, np.float64)
    share = checked(share, (share > 0) & (share <= 1), "central_fraction must be in (0, 1]")
    sides = image.shape[HEIGHT:-1]
    margins = [((side - side * share) / 2).astype(int) for side in sides]
    return _cropped(image, *margins, *(s - 2 * m for s, m in zip(sides, margins)))


@traceable
@seeded
def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Any:
    """A part of any array, from a random place. `size` is its shape, channels included.

    For a batch of images, a `size` with three numbers crops each at its own place, and one with
    four crops them all at one place.

    >>> photo = np.zeros((96, 128, 3), np.uint8)
    >>> image.random_crop(photo, (64, 64, 3)).shape
    (64, 64, 3)
    """
    array, wanted = as_numbers("value", value), shape_argument("size", size)
    shape, fixed = shape_of(array), tuple(None if isinstance(s, Tracer) else s for s in wanted)
    if (len(shape), len(wanted)) == (4, 3):
        return for_each(random_crop, array, wanted)
    if len(shape) != len(wanted):
        raise ValueError(f"size must have a number for each axis of {shape}, got {fixed}")
    spare = [own - side for own, side in zip(array.shape, wanted)]
    problem = f"a crop of {fixed} does not fit in {shape}"
    starts = [random.integers(checked(s, s >= 0, problem), endpoint=True) for s in spare]
    if len(shape) == 3 and shape[2] is not None and shape[2] == fixed[2] and all(fixed):
        return _cropped(array, *starts[:2], *wanted[:2])
    return array[tuple(slice(start, start + side) for start, side in zip(starts, wanted))].copy()


@traceable
@seeded
def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = 0,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Any = None,
    area_range: Any = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> tuple[Any, Any, Any]:
    """A random crop that covers `min_object_covered` of some box, as TensorFlow draws it.

    `image_size` is `(height, width, channels)`. Boxes are `(top, left, bottom, right)`, from 0 to
    1. Having none is an error, unless `use_image_if_no_bounding_boxes`. `aspect_ratio_range` bounds
    the crop's width over its height, by default to (0.75, 1.33), and `area_range` its share of the
    area, by default to (0.05, 1). After `max_attempts` (100) failures, it is the whole image.

    It returns `(top, left, 0)` and `(height, width, -1)` as int32 pixels, and the crop as a float32
    box of shape `(1, 1, 4)`.

    >>> boxes = np.float32([[[0.1, 0.1, 0.9, 0.9]]])
    >>> begin, size, box = image.sample_distorted_bounding_box((96, 128, 3), boxes, seed=1)
    >>> begin, size
    (array([13, 63,  0], dtype=int32), array([40, 49, -1], dtype=int32))
    """
    sides = shape_argument("image_size", image_size, at_least=1)
    boxes = as_numbers("bounding_boxes", bounding_boxes).astype(FLOAT32)
    if len(sides) != 3 or shape_of(boxes)[-1:] not in ((4,), (None,)):
        raise ValueError("image_size must have 3 numbers, and each of bounding_boxes 4")
    boxes = boxes.reshape(-1, 4)
    boxes = checked(boxes, ((boxes >= 0) & (boxes <= 1)).all(), "boxes must lie from 0 to 1")
    if not checks.optional_flag("use_image_if_no_bounding_boxes", use_image_if_no_bounding_boxes):
        problem = "there are no bounding_boxes; set use_image_if_no_bounding_boxes=True"
        boxes = checked(boxes, boxes.shape[0] > 0, problem)
    attempts = checks.optional_integer(
        "max_attempts", max_attempts, at_least=1, at_most=_MOST_ATTEMPTS
    )
    areas = positive_range("area_range", (0.05, 1) if area_range is None else area_range)
    ratios = (0.75, 1.33) if aspect_ratio_range is None else aspect_ratio_range
    limits = {"areas": areas, "ratios": positive_range("aspect_ratio_range", ratios)}
    covered = as_scalar("min_object_covered", min_object_covered, np.float64)
    height, width = (bounded("image_size", side, 1, 2**31 - 1) for side in sides[:2])
    inputs = [height, width, packed(boxes), covered]
    top, left, tall, wide = call(_RANDOM_DISTORTED_BOX, *inputs, attempts=attempts or 100, **limits)
    begin, size = (np.stack(v).astype(np.int32) for v in ((top, left, 0), (tall, wide, -1)))
    corners = np.stack([top / height, left / width, (top + tall) / height, (left + wide) / width])
    return begin, size, corners.astype(FLOAT32).reshape(1, 1, 4)
