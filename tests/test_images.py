import itertools
import struct
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

import pipeline
from pipeline import Dataset, image, io
from tests.helpers import (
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


@pytest.mark.parametrize("kind", [*JPEG_KINDS, "png", "webp", "gif"])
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
def test_pngs_equal_pillows(mode, channels, wanted, cpu_variant):
    pixels = np.dstack([picture(21, 13), picture(21, 13, 1)[..., 0]])
    data = encoded(pixels, "PNG", mode)
    assert_same([io.decode_png(data, channels)], [pillow_pixels(data, wanted)])


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_webps_equal_pillows_and_need_no_python(mode, lossless, monkeypatch):
    pictures = [np.dstack([picture(*size), picture(*size, 1)[..., 0]]) for size in SIZES]
    files = [encoded(pixels, "WEBP", mode, lossless=lossless) for pixels in pictures]
    expected = [(pillow_pixels(data), pillow_pixels(data, "RGBA")) for data in files]
    monkeypatch.delattr(Image, "open")
    source = Dataset.from_tensor_slices(files)
    assert_same(source.map(lambda f: (io.decode_image(f, 3), io.decode_image(f, 4))), expected)


@pytest.mark.parametrize("format", ["PNG", "WEBP"])
def test_a_cut_file_is_an_error_whatever_the_crop(format):
    data = encoded(picture(60, 60), format)
    dataset = Dataset.from_tensors(data[:-200]).map(lambda f: io.decode_image(f, 3)[:2, :2])
    with pytest.raises(pipeline.DataError):
        list(dataset)


@pytest.mark.parametrize("kind", ["4:2:0", "4:4:4", "progressive", "grey"])
@pytest.mark.parametrize(("side", "ratio"), [(1, 8), (16, 8), (17, 4), (65, 2), (66, 1), (999, 1)])
def test_min_side_picks_the_smallest_size_that_is_long_enough(kind, side, ratio, cpu_variant):
    data = jpegs(kind)[-1]
    opened = Image.open(BytesIO(data))
    opened.draft(None, (200 // ratio, 130 // ratio))
    dataset = Dataset.from_tensors(data).map(lambda f: io.decode_image(f, 3, min_side=side))
    rows = [*dataset, io.decode_image(data, 3, min_side=side)]
    assert_same(rows, [np.asarray(opened.convert("RGB"))] * 2)


@pytest.mark.parametrize("format", ["AVIF", "BMP", "GIF", "JPEG2000", "PPM", "TIFF"])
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


@pytest.mark.parametrize("kind", ["4:2:0", "restarts", "progressive"])
def test_a_jpeg_that_has_every_line_is_recovered(kind):
    data = encoded(picture(64, 64), **JPEG_KINDS[kind])
    assert_same([io.decode_jpeg(data[:-2], try_recover_truncated=True)], [pillow_pixels(data)])
    with pytest.raises(pipeline.DataError, match="truncated"):
        io.decode_jpeg(data[:-2])
    if kind == "progressive":
        blurred = io.decode_jpeg(data[:-50], try_recover_truncated=True)
        assert np.abs(blurred - pillow_pixels(data).astype(int)).mean() < 3
    with pytest.raises(pipeline.DataError, match="truncated"):
        io.decode_jpeg(data[: data.index(b"\xff\xda") + 30], try_recover_truncated=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "start"), [(b"zTXt", b"a\0\0"), (b"iTXt", b"a\0\1\0\0\0")])
def test_a_pngs_notes_are_not_inflated(kind, start):
    data, note = encoded(picture(4, 4), "PNG"), kind + start + b"this would fail to inflate"
    chunk = struct.pack(">I", len(note) - 4) + note + struct.pack(">I", zlib.crc32(note))
    decoded = Dataset.from_tensors(data[:33] + chunk + data[33:]).map(io.decode_image)
    assert_same(decoded, [pillow_pixels(data)])


def test_a_heic_photo_is_decoded():
    pixels = picture(32, 48)
    pillow_heif.from_pillow(Image.fromarray(pixels)).save(file := BytesIO(), quality=-1, chroma=444)
    assert np.abs(io.decode_image(file.getvalue()) - pixels.astype(int)).max() < 4


def tiff_of(samples, **settings):
    tifffile.imwrite(file := BytesIO(), samples, **settings)
    return file.getvalue()


@pytest.mark.parametrize(
    "how",
    [{}, {"compression": "lzw"}, {"byteorder": ">"}, {"byteorder": ">", "compression": "zlib"}],
)
@pytest.mark.parametrize("bands", [1, 3, 4, 7])
@pytest.mark.parametrize("dtype", ["u2", "i1", "i2", "i4", "u4", "f2", "f4", "f8"])
def test_a_deep_tiff_keeps_its_values(dtype, bands, how):
    is_float = dtype[0] == "f"
    low, high = (-1000, 1) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    stored = np.linspace(low, high, 30 * bands).astype(dtype).reshape(5, 6, bands)
    kind = {"photometric": "rgb" if bands in (3, 4) else "minisblack"}
    layout = {"planarconfig": "contig"} if bands > 1 else {}
    data = tiff_of(stored.squeeze(), **kind, **layout, **how)
    floats = Dataset.from_tensors(data).map(lambda f: io.decode_image(f, dtype=np.float32))
    assert_same(floats, [stored.astype(np.float32) / np.float32(high)])
    if dtype == "u2":
        assert_same([io.decode_image(data, dtype=np.uint16)], [stored])
        assert_same([io.decode_image(data)], [(stored >> 8).astype(np.uint8)])
    else:
        with pytest.raises(pipeline.DataError, match=r"-bit samples.*dtype=float32"):
            io.decode_image(data)
    if dtype[0] == "i" and bands == 1:
        raw = io.decode_image(data, dtype=np.int32, raw_indices=True)
        assert_same([raw], [stored.astype(np.int32)])


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("colours", "bands"), [("minisblack", 2), ("minisblack", 3), ("rgb", 4), ("rgb", 5)]
)
def test_a_tiff_keeps_its_extra_bands(colours, bands, dtype, planar):
    stored = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(6, 7, bands), dtype=dtype)
    extra = ["unspecified"] * (bands - (3 if colours == "rgb" else 1))
    planes = stored if planar == "contig" else stored.transpose(2, 0, 1)
    data = tiff_of(planes, photometric=colours, planarconfig=planar, extrasamples=extra)
    assert_same([io.decode_image(data, dtype=dtype)], [stored])


def heic_of(levels):
    image = pillow_heif.from_bytes("RGB;16", levels.shape[1::-1], (levels << 6).tobytes())
    image.save(file := BytesIO(), quality=-1, chroma=444, matrix_coefficients=0)
    return file.getvalue()


TEN_BITS = {
    "PPM": lambda levels: b"P6 16 8 1023\n" + levels.astype(">u2").tobytes(),
    "plain PPM": lambda levels: b"P3 16 8 1023\n" + b" ".join(b"%d" % n for n in levels.flat),
    "JPEG 2000": lambda levels: imagecodecs.jpeg2k_encode(levels, 0, bitspersample=10),
    "AVIF": lambda levels: imagecodecs.avif_encode(levels, 100, bitspersample=10),
    "HEIC": heic_of,
}


@pytest.mark.parametrize("format", TEN_BITS)
def test_deep_colour_keeps_every_bit(format):
    levels = np.linspace(0, 1023, 8 * 16 * 3).astype(np.uint16).reshape(8, 16, 3)
    data = bytes(TEN_BITS[format](levels))
    np.testing.assert_allclose(io.decode_image(data, dtype=np.float32) * 1023, levels, atol=0.01)
    np.testing.assert_allclose(io.decode_image(data), levels / 1023 * 255, atol=1)


def test_a_signed_jpeg_2000_keeps_its_sign():
    stored = np.int16([[[-1000], [0], [3000]]])
    data = imagecodecs.jpeg2k_encode(stored[..., 0], 0)
    assert_same([io.decode_image(data, dtype=np.int32, raw_indices=True)], [np.int32(stored)])


@pytest.mark.parametrize(("white", "dtype"), [(20, "u1"), (255, "u1"), (4095, ">u2")])
def test_a_pgm_mask_keeps_its_levels(white, dtype):
    stored = np.arange(white + 1, dtype=np.uint16).reshape(1, -1, 1)
    data = b"P5 %d 1 %d\n" % (white + 1, white) + stored.astype(dtype).tobytes()
    assert_same([io.decode_image(data, dtype=np.uint16, raw_indices=True)], [stored])


def test_a_deep_tiff_is_converted_and_turned_as_a_shallow_one_is():
    pixels = picture(6, 9)
    planes = pixels.transpose(2, 0, 1).astype(np.uint16) * 257
    for channels, code in zip(itertools.cycle(range(1, 5)), range(1, 9)):
        how = {"photometric": "rgb", "extratags": [(0x112, "H", 1, code)]}
        deep = io.decode_image(tiff_of(planes, planarconfig="separate", **how), channels, np.uint16)
        shallow = io.decode_image(tiff_of(pixels, **how), channels)
        np.testing.assert_allclose(deep / 257, shallow, atol=1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_stack_of_pages_is_given_whole_or_refused(dtype):
    stack = np.stack([picture(6, 9, seed) for seed in range(2)]).astype(dtype)
    data = tiff_of(stack, photometric="rgb")
    assert_same([io.decode_image(data, dtype=dtype, expand_animations=True)], [stack])
    with pytest.raises(pipeline.DataError, match=r"2 pages.*expand_animations"):
        io.decode_image(data, dtype=dtype)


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
