"""Each image op gives the same bits natively and in Python, and treats a batch image by image."""

import numpy as np
import pytest

from pipeline import Dataset, image, io, random
from pipeline._runtime.core import native
from tests.helpers import (
    as_python,
    assert_same,
    configured,
    counting_python,
    encoded,
    picture,
    pillow_pixels,
)
from tests.image_ops import EVERY_OP, ONLY_BYTES, RANDOM, applying
from tests.vectors import VECTOR_BITS

BYTES = np.stack([picture(33, 47, seed) for seed in range(6)])
FLOATS = BYTES / np.float32(255)


def inputs_for(name):
    return [BYTES] if name in ONLY_BYTES else [BYTES, FLOATS]


def mapped(source, function):
    return configured(source.map(function), seed=0)


def natively(source, function):
    with counting_python() as calls:
        rows = list(mapped(source, function))
    assert calls == [], source.map(function).explain()
    return rows


def test_the_table_has_every_op():
    tested_below = {"grayscale_to_rgb", "sample_distorted_bounding_box"}
    assert EVERY_OP.keys() | tested_below == set(image.__all__)


@pytest.mark.parametrize(
    ("name", "images"),
    [pytest.param(n, x, id=f"{n}-{x.dtype}") for n in EVERY_OP for x in inputs_for(n)],
)
def test_native_and_python_agree_on_images_and_batches(name, images):
    fixed = Dataset.from_tensor_slices(images).repeat(4 if name in RANDOM else 1)
    ragged = Dataset.from_tensor_slices([images[0], images[1, 3:, 1:]]).map(lambda x: x[::-1])
    before = images.copy()
    for arguments in EVERY_OP[name]:
        op = applying(name, arguments)

        def then_a_draw(x, op=op):
            return op(x), random.uniform()

        for source in (fixed, ragged, fixed.batch(4)):
            assert_same(natively(source, then_a_draw), mapped(source, as_python(then_a_draw)))
        if name not in RANDOM:
            assert_same(op(images), [op(x) for x in images])
        assert not np.shares_memory(op(images[0]), images)
    np.testing.assert_array_equal(images, before)


@pytest.mark.parametrize("name", EVERY_OP)
def test_every_cpu_variant_gives_the_same_bits(name):
    results = []
    for bits in VECTOR_BITS.values():
        native.limit_vectors(bits)
        random.set_seed(1)
        results.append([applying(name, a)(x) for a in EVERY_OP[name] for x in inputs_for(name)])
    for result in results[1:]:
        assert_same(result, results[0])


@pytest.mark.parametrize("name", RANDOM)
def test_a_batch_draws_for_each_image(name):
    images = inputs_for(name)[-1]
    copies = Dataset.from_tensors(images[0]).repeat(16).batch(16)
    (batch,) = natively(copies, applying(name, RANDOM[name][0]))
    assert len({x.tobytes() for x in batch}) > 1
    assert applying(name, RANDOM[name][0])(images[:0]).shape == (0, *batch.shape[1:])


def test_arguments_may_depend_on_the_data():
    def function(x):
        n, share = random.integers(1, 9), random.uniform(0.1, 1)
        grey = image.grayscale_to_rgb(image.rgb_to_grayscale(image.rot90(x, n)))
        return (
            image.resize_with_crop_or_pad(image.adjust_hue(grey, share), 5 * n, 50 - n),
            image.affine(image.posterize(x, n), 90 * share, (n, 0), shear=n, fill=n),
            image.central_crop(image.resize_shorter(x, 7 * n), share),
            image.rand_augment(image.enhance_sharpness(x, share), magnitude=n),
            image.random_erasing(x / 255, share, value="random"),
        )

    source = Dataset.from_tensor_slices(BYTES).repeat(5)
    assert_same(natively(source, function), mapped(source, as_python(function)))


def distorted_box(jpeg):
    shape, no_boxes = io.extract_jpeg_shape(jpeg), np.zeros((0, 0, 4))
    begin, size, _ = image.sample_distorted_bounding_box(
        shape, no_boxes, use_image_if_no_bounding_boxes=True
    )
    return *begin[:2], *size[:2]


def by_slicing(jpeg):
    top, left, height, width = distorted_box(jpeg)
    return io.decode_jpeg(jpeg, 3)[top : top + height, left : left + width]


@pytest.mark.parametrize(
    "crop",
    [
        by_slicing,
        lambda jpeg: image.crop_to_bounding_box(io.decode_jpeg(jpeg, 3), *distorted_box(jpeg)),
        lambda jpeg: io.decode_and_crop_jpeg(jpeg, distorted_box(jpeg), 3),
    ],
)
def test_each_way_to_crop_decodes_only_the_crop(crop):
    jpeg = encoded(picture(70, 90))
    source = Dataset.from_tensors(jpeg).repeat(30)
    boxes, whole = natively(source, distorted_box), pillow_pixels(jpeg)
    expected = [whole[y : y + height, x : x + width] for y, x, height, width in boxes]
    assert_same(natively(source, crop), expected)
    assert_same(mapped(source, as_python(crop)), expected)
    is_explicit = "decode_and_crop_jpeg" in crop.__code__.co_names
    assert is_explicit or "decodes only the crop" in source.map(crop).explain()


def test_slices_of_a_decode_are_clamped_as_pythons_are():
    jpeg = encoded(picture(20, 30))
    rows = natively(Dataset.range(-25, 35, 4), lambda i: io.decode_jpeg(jpeg * 1, 3)[i:, : i + 3])
    assert_same(rows, [pillow_pixels(jpeg)[i:, : i + 3] for i in range(-25, 35, 4)])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP"])
def test_shapes_and_crops_of_other_formats(format):
    data = encoded(picture(9, 14), format)
    assert_same([io.extract_jpeg_shape(data)], [np.int32([9, 14, 3])])
    assert_same([io.decode_and_crop_jpeg(data, [1, 2, 3, 4])], [pillow_pixels(data)[1:4, 2:6]])
    with pytest.raises(ValueError, match="does not fit"):
        io.decode_and_crop_jpeg(data, [1, 2, 9, 4])


@pytest.mark.parametrize(
    ("op", "error", "message"),
    [
        (lambda x: image.adjust_hue(x[..., :2], 0.1), ValueError, "size 3, got 2"),
        (lambda x: image.grayscale_to_rgb(x), ValueError, "size 1, got 3"),
        (lambda x: image.adjust_contrast(x, [1, 2]), ValueError, "must be one number"),
        (lambda x: image.random_hue(x, 0.6), ValueError, "from 0 to 0.5"),
        (lambda x: image.random_contrast(x, 2, 1), ValueError, "lower < upper"),
        (lambda x: image.central_crop(x, 0), ValueError, "central_fraction"),
        (lambda x: image.center_crop(x, 0), ValueError, "size must be at least 1"),
        (lambda x: image.center_crop(x, (1, 2, 3)), ValueError, r"size must be \(height, width"),
        (lambda x: image.crop_to_bounding_box(x, 30, 0, 5, 5), ValueError, "does not fit"),
        (lambda x: image.pad_to_bounding_box(x, 1, 0, 33, 47), ValueError, "does not fit"),
        (lambda x: image.random_crop(x, (34, 2, 3)), ValueError, "does not fit"),
        (lambda x: image.random_crop(x, (3, 2)), ValueError, "for each axis"),
        (lambda x: image.affine(x, scale=0), ValueError, "scale must be positive"),
        (lambda x: image.affine(x, fill=(1, 2)), ValueError, "one for each channel"),
        (lambda x: image.adjust_colors(x, hue=0.6), ValueError, "from -0.5 to 0.5"),
        (lambda x: image.adjust_colors(x, np.nan), ValueError, "finite"),
        (lambda x: image.adjust_colors(x, order=(0, 1, 2, 2)), ValueError, "each of 0, 1, 2"),
        (lambda x: image.adjust_colors(x, order=(0, 1, 2, 99)), ValueError, "each of 0, 1, 2"),
        (lambda x: image.adjust_colors(x[..., :2], 2), ValueError, "1 channel or 3"),
        (lambda x: image.color_jitter(x / 255, 0.1), TypeError, "must be uint8"),
        (lambda x: image.color_jitter(x, -0.1), ValueError, "brightness must give a rising"),
        (lambda x: image.color_jitter(x, hue=0.6), ValueError, "hue must give a rising"),
        (lambda x: image.color_jitter(x, (1, 2, 3)), TypeError, "a number or a pair"),
        (lambda x: image.grayscale(x, 2), ValueError, "channels"),
        (lambda x: image.gaussian_blur(x, 4), ValueError, "must be odd"),
        (lambda x: image.gaussian_blur(x, 3, 0), ValueError, "sigma must be positive"),
        (lambda x: image.gaussian_blur(x, (3, 67)), ValueError, "less than twice"),
        (lambda x: image.warp(x, np.eye(2), 9), ValueError, "matrix must have shape"),
        (lambda x: image.warp(x, np.ones((2, 3)), 9), ValueError, "must have an inverse"),
        (lambda x: image.warp(x, np.full((2, 3), np.inf), 9), ValueError, "must be finite"),
        (lambda x: image.warp(x, np.eye(3), 9, fill=(1, 2)), ValueError, "one for each channel"),
        (lambda x: image.warp(x, np.eye(3), 9, mask=x[1:]), ValueError, "image's height and"),
        (lambda x: image.warp(x, np.eye(3), 9, boxes=[1, 2]), ValueError, "must have size 4"),
        (lambda x: image.posterize(x, 9), ValueError, "bits must be at most 8"),
        (lambda x: image.equalize(x.astype(int)), TypeError, "uint8, or floats"),
        (lambda x: image.rand_augment(x, magnitude=31), ValueError, "at most 30"),
        (lambda x: image.random_erasing(x, value="random"), TypeError, "needs floats"),
        (lambda x: image.convert_image_dtype(x, bool), TypeError, "integers and floats"),
        (
            lambda x: image.sample_distorted_bounding_box(x.shape, np.zeros((0, 4))),
            ValueError,
            "no bounding_boxes",
        ),
        (
            lambda x: image.sample_distorted_bounding_box(x.shape, [[0, 0, 9, 9]]),
            ValueError,
            "from 0 to 1",
        ),
    ],
)
def test_bad_arguments_are_named_alone_and_in_a_map(op, error, message):
    with pytest.raises(error, match=message):
        op(BYTES[0])
    with pytest.raises(error, match=message):
        list(Dataset.from_tensors(BYTES[0]).map(op))
