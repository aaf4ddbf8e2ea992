"""With default settings, an image op gives what its user expects, or says what to write."""

import numpy as np
import pytest
from PIL import Image

from pipeline import Dataset, Options, image, io
from tests.helpers import as_python, assert_same, encoded, natively, picture

WHOLE = {"scale": (1, 1), "ratio": (1, 1)}
either_way = pytest.mark.parametrize("wrap", [lambda function: function, as_python])


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("side", [24, 100, 300])
def test_a_crop_is_resized_as_pillow_resizes_it(method, side, cpu_variant):
    stripes = np.full((200, 200, 3), 60, np.uint8)
    stripes[:, ::3] = stripes[::5] = 190
    crops = Dataset.from_tensors(encoded(stripes, "PNG")).map(
        lambda data: image.random_resized_crop(io.decode_image(data), side, method=method, **WHOLE)
    )
    expected = Image.fromarray(stripes).resize((side, side), Image.Resampling[method.upper()])
    assert np.abs(natively(crops)[0] - np.clip(expected, 60, 190)).max() <= 1.5


@pytest.mark.parametrize("method", ["bicubic", "lanczos3"])
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("white", [np.uint8(255), np.float32(1)])
def test_a_crop_stays_within_its_input(method, antialias, white, cpu_variant):
    square = np.zeros((40, 40, 3), white.dtype)
    square[10:30, 10:30] = white
    for side in (17, 90):
        crop = image.random_resized_crop(square, side, method=method, antialias=antialias, **WHOLE)
        assert (crop.min(), crop.max()) == (0, white)


SEEDED = [
    lambda x, seed: image.random_flip_left_right(x, seed),
    lambda x, seed: image.random_flip_up_down(x, seed=seed),
    lambda x, seed: image.random_crop(x, (5, 5, 3), seed=seed),
    lambda x, seed: image.random_brightness(x, 0.5, seed=seed),
    lambda x, seed: image.random_contrast(x, 0.5, 2, seed=seed),
    lambda x, seed: image.random_saturation(x, 0.5, 2, seed=seed),
    lambda x, seed: image.random_hue(x, 0.3, seed=seed),
]


@pytest.mark.parametrize("op", SEEDED)
def test_calls_with_one_seed_draw_alike_for_each_element(op):
    def three(x):
        return op(x, 7), op(x, 8), op(x, 7)

    def build(function, **options):
        pictures = Dataset.from_tensors(picture(8, 9)).repeat(40)
        return pictures.map(function).batch(40).with_options(Options(**options))

    dataset = build(three, seed=0)
    ((first, other, again),), (later,) = natively(dataset), dataset
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert len({x.tobytes() for x in first}) > 1 and not np.array_equal(first, later[0])
    assert_same(build(as_python(three), seed=0), [(first, other, again)])


def test_an_image_and_its_mask_stay_in_line_across_maps():
    pixels = Dataset.from_tensors(picture(8, 9)).repeat(40)
    flips = [pixels.map(lambda x: image.random_flip_left_right(x, seed=3)) for _ in "ab"]
    assert all(np.array_equal(x, mask) for x, mask in Dataset.zip(*flips))


@either_way
@pytest.mark.parametrize("shape", [(3, 16, 16), (1, 16, 16), (2, 3, 16, 16)])
@pytest.mark.parametrize(
    "op",
    [
        lambda x: image.random_resized_crop(x, 8),
        lambda x: image.resize(x, (8, 8)),
        lambda x: image.center_crop(x, 2),
        lambda x: image.random_rotation(x, 30),
        image.random_flip_left_right,
        image.flip_up_down,
        image.random_erasing,
        image.rand_augment,
    ],
)
def test_channels_first_is_refused(wrap, shape, op):
    with pytest.raises(ValueError, match="channels first"):
        list(Dataset.from_tensors(np.zeros(shape, np.uint8)).map(wrap(op)))


@either_way
@pytest.mark.parametrize(
    "op",
    [
        lambda x: image.enhance_brightness(x, 1.1),
        lambda x: image.solarize(x, 0.5),
        lambda x: image.convert_image_dtype(x, np.uint8),
        image.autocontrast,
        image.equalize,
    ],
)
def test_floats_up_to_255_are_refused_by_an_op_that_would_clip_them(wrap, op):
    pictures = Dataset.from_tensors(picture(20, 30).astype(np.float32))
    with pytest.raises(ValueError, match="floats from 0 to 1"):
        list(pictures.map(wrap(op)))
    assert np.ptp(pictures.map(wrap(lambda x: op(x / 255))).get_single_element()) > 0
