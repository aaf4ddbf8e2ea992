import itertools

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, image, io

from .helpers import (
    as_python,
    assert_same,
    configured,
    encoded,
    is_native,
    picture,
    pillow_pixels,
)

JPEG_KINDS = {
    "4:4:4": {"subsampling": 0},
    "4:2:2": {"subsampling": 1},
    "4:2:0": {"subsampling": 2, "quality": 95},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_blocks": 3},
    "optimised": {"optimize": True, "quality": 100},
    "coarse": {"quality": 3},
    "grey": {"mode": "L"},
    "cmyk": {"mode": "CMYK"},
    "rgb": {"keep_rgb": True},
}
SIZES = [(1, 1), (1, 19), (2, 3), (5, 4), (8, 8), (17, 16), (33, 47), (64, 61), (130, 200)]


def jpegs(kind):
    return [encoded(picture(*size, seed=i), **JPEG_KINDS[kind]) for i, size in enumerate(SIZES)]


@pytest.mark.parametrize("kind", JPEG_KINDS)
def test_jpegs_equal_pillows(kind, cpu_variant):
    files = jpegs(kind)
    expected = [pillow_pixels(data) for data in files]
    assert_same([io.decode_jpeg(data, 3) for data in files], expected)
    decoded = Dataset.from_tensor_slices(files).map(lambda f: io.decode_image(f, 3))
    assert_same(configured(decoded, chunk_rows=len(files)), expected)


@pytest.mark.parametrize("kind", [*JPEG_KINDS, "png", "gif"])
def test_decoding_only_the_crop_changes_no_pixel(kind, cpu_variant):
    files = jpegs(kind) if kind in JPEG_KINDS else [encoded(picture(*s), kind) for s in SIZES]

    def crop(x):
        return image.random_resized_crop(x, 70, scale=(0.001, 1), ratio=(0.1, 10), method="nearest")

    def crops(function):
        dataset = Dataset.range(len(files)).repeat(25).map(function)
        return dataset.with_options(pipeline.Options(seed=0))

    table = np.array(files, object)
    fused = crops(lambda i: crop(io.decode_image(table[i], 3)))
    assert "decodes only the crop" in fused.explain()
    assert_same(fused, crops(lambda i: crop(pillow_pixels(files[i]))))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
@pytest.mark.parametrize(("channels", "wanted"), [(3, "RGB"), (4, "RGBA")])
def test_pngs_equal_pillows(mode, channels, wanted):
    pixels = np.dstack([picture(21, 13), picture(21, 13, 1)[..., 0]])
    data = encoded(pixels, "PNG", mode)
    assert_same([io.decode_png(data, channels)], [pillow_pixels(data, wanted)])


@pytest.mark.parametrize("format", ["BMP", "GIF", "PPM", "TIFF", "WEBP"])
def test_other_formats_go_through_pillow(format):
    data = encoded(picture(9, 14), format)
    assert_same(Dataset.from_tensors(data).map(io.decode_image), [pillow_pixels(data)])


def test_an_animation_takes_the_same_arguments_as_a_still():
    data = encoded(picture(9, 14), "GIF")
    for contents in (data, memoryview(data), np.array(data, object)):
        assert_same(io.decode_image(contents, expand_animations=True), [pillow_pixels(data)])
    with pytest.raises(ValueError, match="channels must be at most 4, got 7"):
        io.decode_image(data, 7, expand_animations=True)


def test_channels_and_depths():
    grey = picture(6, 7)[..., 0]
    assert io.decode_image(encoded(grey)).shape == (6, 7, 1)
    assert (io.decode_image(encoded(grey), 4)[..., 3] == 255).all()
    deep = grey.astype(np.uint16) * 251
    for format in ("PNG", "TIFF"):
        assert_same([io.decode_image(encoded(deep, format), dtype=np.uint16)], [deep[..., None]])
        assert_same(
            [io.decode_image(encoded(deep, format))], [(deep[..., None] >> 8).astype(np.uint8)]
        )
    data = encoded(picture(6, 7))
    assert_same([io.decode_image(data, dtype=np.float32)], [pillow_pixels(data) / np.float32(255)])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP"])
def test_the_pixel_limit_is_adjustable(format):
    data = encoded(picture(10, 10), format)
    assert io.decode_image(data, max_pixels=100).shape == (10, 10, 3)
    with pytest.raises(pipeline.DataError, match="10x10, more than max_pixels=99"):
        io.decode_image(data, max_pixels=99)


def test_a_truncated_jpeg_can_be_accepted():
    data = encoded(picture(64, 64), quality=95)
    cut = data[: len(data) * 4 // 5]
    recovered = io.decode_jpeg(cut, try_recover_truncated=True, acceptable_fraction=0.3)
    assert_same([recovered[:16]], [pillow_pixels(data)[:16]])
    with pytest.raises(pipeline.DataError, match="truncated"):
        io.decode_jpeg(cut, try_recover_truncated=True, acceptable_fraction=0.95)


def bilinear_model(x, size):
    for axis in (1, 0):
        scale = np.float32(x.shape[axis]) / np.float32(size[axis])
        centre = (np.arange(size[axis], dtype=np.float32) + 0.5) * scale - 0.5
        low = np.take(x, np.maximum(np.floor(centre), 0).astype(int), axis).astype(np.float32)
        high = np.take(x, np.minimum(np.ceil(centre), x.shape[axis] - 1).astype(int), axis)
        x = low + (high - low) * (centre - np.floor(centre)).reshape(-1, *[1] * (2 - axis))
    return x


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_bilinear_resize_to_the_bit(dtype, cpu_variant):
    for before, after in itertools.product(SIZES[:8], [(1, 1), (7, 30), (64, 61)]):
        x = picture(*before).astype(dtype)
        deep = np.dstack([x, x])[..., : 4 if before == (1, 19) else 6]  # not like channels first
        for view in (x, x[::-1, ::-1], x[..., 1:2], x[..., :1].copy(), deep):
            assert_same([image.resize(view, after)], [bilinear_model(view, after)])


def test_batches_are_resized_and_flipped_image_by_image():
    batch = np.stack([picture(6, 5, seed) for seed in range(40)])
    assert_same(image.resize(batch, (3, 9)), [image.resize(x, (3, 9)) for x in batch])
    assert_same([image.flip_up_down(batch)], [batch[:, ::-1]])

    def flips(function):
        return Dataset.from_tensors(batch).map(function).with_options(pipeline.Options(seed=0))

    assert is_native(flips(image.random_flip_left_right))
    (flipped,) = flips(image.random_flip_left_right)
    mirrored = [np.array_equal(after, before[:, ::-1]) for before, after in zip(batch, flipped)]
    kept = [np.array_equal(after, before) for before, after in zip(batch, flipped)]
    assert 8 < sum(mirrored) == 40 - sum(kept) < 32
    assert_same(flips(as_python(image.random_flip_left_right)), [flipped])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: image.resize(np.zeros((4, 4)), (2, 2)), ValueError, r"channels.*got \(4, 4\)"),
        (
            lambda: image.resize(np.zeros((4, 4, 1)), (0, 2)),
            ValueError,
            "size must be at least 1, got 0",
        ),
        (lambda: image.resize(np.zeros((0, 4, 1)), (2, 2)), ValueError, "cannot resize 0x4"),
        (lambda: image.resize(np.zeros((4, 4, 1)), (2, 2), "cubic"), ValueError, "got 'cubic'"),
        (lambda: image.resize(b"jpeg", (2, 2)), TypeError, "decode it first"),
        (lambda: image.random_resized_crop(np.zeros((4, 4, 1)), 2, (1, 0.5)), ValueError, "scale"),
        (lambda: io.decode_image(np.zeros(3)), TypeError, "one string of bytes"),
        (
            lambda: io.decode_jpeg(b"", ratio=3),
            ValueError,
            "ratio must be one of 1, 2, 4, 8, got 3",
        ),
        (lambda: io.read_file("/no/such/file"), FileNotFoundError, "/no/such/file"),
    ],
)
def test_wrong_arguments_are_quoted(call, error, message):
    with pytest.raises(error, match=message):
        call()
