"""Resizing to uint8 gives Pillow's pixels."""

import numpy as np
import PIL
import pytest
from PIL import Image

from pipeline import Dataset, image, io
from pipeline._ops.image.resampling import resample
from tests.helpers import as_python, assert_same, encoded, picture, pillow_pixels
from tests.test_image_ops import mapped, natively
from tests.vectors import needs_unfused_pillow

METHODS = ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"]
IS_OLD = int(PIL.__version__.split(".")[0]) < 13


def by_pillow(pixels, size, method, box=None):
    bands = [Image.fromarray(band) for band in np.moveaxis(pixels, -1, 0)]
    resized = [band.resize(size[::-1], Image.Resampling[method.upper()], box) for band in bands]
    return np.stack(resized, -1)


@pytest.mark.usefixtures("cpu_variant")
@pytest.mark.parametrize(
    "method", [pytest.param(m, marks=needs_unfused_pillow if m == "box" else ()) for m in METHODS]
)
def test_random_sizes_boxes_and_strides(method):
    rng = np.random.default_rng(METHODS.index(method))
    for case in range(150):
        height, width, *size = (int(2 ** rng.uniform(0, 7)) for _ in range(4))
        pixels = rng.integers(0, 256, (height, width, rng.integers(1, 5)), np.uint8)
        pixels = [pixels, pixels[::-1], pixels[:, ::-1], (pixels >> 7) * 255][case % 4]
        if case % 5 == 0:
            size[case % 2] = pixels.shape[case % 2]
        if case % 25 == 0:
            size = pixels.shape[:2]
        box = None
        if case % 3:
            box = rng.uniform([0, 0, 0.6, 0.6], [0.4, 0.4, 1, 1]) * [width, height, width, height]
            box = tuple(box if case % 3 == 1 else [*np.floor(box[:2]), *np.ceil(box[2:])])
        ours = resample(pixels, size, method, box, width_first=IS_OLD)
        assert_same([ours], [by_pillow(pixels, size, method, box)])


def test_a_very_long_filter():
    pixels = np.random.default_rng(0).integers(200, 256, (2, 20000, 1), np.uint8)
    for size in [(2, 1), (2, 3), (2, 6)]:
        ours = image.resize(pixels, size, "bilinear", dtype=np.uint8)
        assert_same([ours], [by_pillow(pixels, size, "bilinear")])


def test_nearest_takes_wide_labels_and_width_first_is_two_resizes():
    labels = np.arange(35 * 21, dtype=np.int32).reshape(35, 21, 1)
    assert_same([resample(labels, (9, 50), "nearest")], [by_pillow(labels, (9, 50), "nearest")])
    tall = picture(90, 20)
    twice = by_pillow(by_pillow(tall, (90, 15), "bicubic"), (30, 15), "bicubic")
    assert_same([resample(tall, (30, 15), "bicubic", width_first=True)], [twice])


@pytest.mark.parametrize("method", METHODS)
def test_a_crop_moves_into_the_resize_and_the_decoder(method):
    files = [encoded(picture(*shape)) for shape in [(70, 90), (150, 41), (40, 40), (9, 30)]]
    source = Dataset.from_tensor_slices(files)

    def centre(jpeg):
        return image.center_crop(
            image.resize_shorter(io.decode_jpeg(jpeg, 3), 40, method), (32, 44)
        )

    def anywhere(jpeg):
        box = (0.5, 1, 29, 8.25)
        resized = image.resize(io.decode_jpeg(jpeg, 3), (20, 50), method, dtype=np.uint8, box=box)
        return image.random_crop(resized, (7, 13, 3))

    for function in (centre, anywhere):
        rows = natively(source.repeat(5), function)
        assert_same(rows, mapped(source.repeat(5), as_python(function)))
        plan = " ".join(source.map(function).explain().split())
        assert "decodes only the crop" in plan
        assert "resizes only the crop" in plan


def test_a_crop_moves_into_the_resize_of_a_batch_unless_the_whole_is_used():
    def cropped(x):
        return image.center_crop(image.resize(x, (30, 20), "bicubic", dtype=np.uint8), 9)

    def with_whole(x):
        return cropped(x), image.resize(x, (30, 20), "bicubic", dtype=np.uint8)

    batch = np.stack([picture(50, 70, seed) for seed in range(3)])
    source = Dataset.from_tensors(batch)
    for function in (cropped, with_whole):
        assert_same(natively(source, function), [function(batch)])
        assert ("resizes only" in source.map(function).explain()) == (function is cropped)


def test_a_crop_that_does_not_fit_the_resized_image_raises():
    def function(x):
        return image.crop_to_bounding_box(image.resize(x, (9, 9), dtype=np.uint8), 5, 0, 5, 5)

    with pytest.raises(ValueError, match="does not fit"):
        list(Dataset.from_tensors(picture(20, 20)).map(function))


def test_a_random_resized_crop_decodes_only_its_box():
    def function(jpeg):
        pixels = io.decode_jpeg(jpeg, 3)
        return image.random_resized_crop(pixels, 24, (1, 1), (1, 1), "bicubic", dtype=np.uint8)

    jpeg = encoded(picture(40, 90))
    source = Dataset.from_tensors(jpeg)
    expected = by_pillow(pillow_pixels(jpeg)[:, 25:65], (24, 24), "bicubic")
    assert_same(natively(source, function), [expected])
    assert "decodes only the crop" in source.map(function).explain()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"dtype": np.int32}, TypeError, "uint8 or None"),
        ({"box": (0, 0, 5, 5)}, ValueError, "box needs dtype"),
        ({"dtype": np.uint8, "box": (0, 0, 5)}, ValueError, "left, top, right, bottom"),
        ({"dtype": np.uint8, "box": (0, 0, 21, 5)}, ValueError, "inside the image"),
        ({"dtype": np.uint8, "box": (3, 0, 3, 5)}, ValueError, "not be empty"),
        ({"dtype": np.uint8, "box": (np.nan, 0, 3, 5)}, ValueError, "inside the image"),
        ({"dtype": np.uint8, "method": "area"}, ValueError, "method"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        image.resize(picture(20, 20), (9, 9), **arguments)


def test_floats_are_not_resized_to_uint8():
    with pytest.raises(TypeError, match="needs a uint8 image"):
        image.resize_shorter(picture(20, 20) / 255, 9, dtype=np.uint8)
