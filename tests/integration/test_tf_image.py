"""`pipeline.image` gives what `tf.image` gives."""

import numpy as np
import pytest

from pipeline import Dataset, image, io
from tests.helpers import configured, encoded, picture
from tests.image_ops import AS_TENSORFLOW, applying

BYTES = picture(33, 47)
BYTES[:2, :3] = [[0], [255], [128]]
FLOATS = BYTES / np.float32(255)
EXACT = {"convert_image_dtype", "central_crop", "pad_to_bounding_box", "resize_with_crop_or_pad"}


@pytest.mark.parametrize(
    "pixels", [BYTES, FLOATS, FLOATS * 1.3 - 0.2], ids=["bytes", "floats", "wide"]
)
@pytest.mark.parametrize("name", AS_TENSORFLOW)
def test_op(tf, name, pixels):
    for arguments in AS_TENSORFLOW[name]:
        if name == "convert_image_dtype" and pixels.min() < 0 and len(arguments) == 1:
            continue  # there TensorFlow wraps some values and clips others, by their position
        ours = applying(name, arguments)(pixels)
        theirs = getattr(tf.image, name)(tf.constant(pixels), *arguments).numpy()
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), arguments
        error = np.abs(ours.astype(float) - theirs)
        if name in EXACT:
            assert not error.any(), arguments
        elif ours.dtype.kind == "f":
            assert error.max() < 1e-5 * np.abs(theirs).max(), arguments
        else:  # a value that rounding puts on the other side of a whole number
            assert error.max() <= 1, arguments
            assert error.mean() < 0.01, arguments


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, np.int32])
def test_saturating_conversions(tf, dtype):
    for values in (np.float32([-3, -0.5, 0, 0.25, 0.999, 1.1]), np.int16([-32768, -300, 5, 32767])):
        expected = tf.image.convert_image_dtype(values, dtype, saturate=True).numpy()
        np.testing.assert_allclose(
            image.convert_image_dtype(values, dtype, True), expected, rtol=1e-7
        )


def test_grey_and_header(tf):
    grey, jpeg = BYTES[..., :1], encoded(BYTES[..., 0])
    np.testing.assert_array_equal(
        image.grayscale_to_rgb(grey), tf.image.grayscale_to_rgb(tf.constant(grey))
    )
    np.testing.assert_array_equal(
        io.extract_jpeg_shape(jpeg), tf.io.extract_jpeg_shape(jpeg), strict=True
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"area_range": (0.08, 1.0)},
        {"min_object_covered": 0.5, "aspect_ratio_range": (0.5, 3.0), "max_attempts": 3},
    ],
)
@pytest.mark.parametrize("boxes", [[], [[0.1, 0.2, 0.4, 0.5], [0.6, 0.6, 0.9, 1]]])
def test_distorted_boxes_are_distributed_alike(tf, boxes, settings):
    boxes, count = np.float32(boxes).reshape(1, -1, 4), 6000
    settings = settings | {"use_image_if_no_bounding_boxes": True}

    def sampler(api):
        return lambda _: api.sample_distorted_bounding_box((300, 400, 3), boxes, **settings)

    tf.random.set_seed(1)
    ours = configured(Dataset.range(count).map(sampler(image)).batch(count), seed=1)
    theirs = tf.data.Dataset.range(count).map(sampler(tf.image)).batch(count)
    results = [next(dataset.as_numpy_iterator()) for dataset in (ours, theirs)]
    tf.random.set_seed(None)
    for own, other in zip(*results):
        assert (own.dtype, own.shape) == (other.dtype, other.shape)
        for statistic in (np.mean, np.std):
            gap = np.abs(statistic(own, axis=0) - statistic(other, axis=0))
            assert (gap <= 0.1 * other.std(axis=0)).all()
