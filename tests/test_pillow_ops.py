"""Colour changes, the box blur and warps give Pillow's pixels."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter

from pipeline import Dataset, image, random
from pipeline._ops.image.blurring import blur_by_boxes
from pipeline._ops.image.jitter import change_colors
from tests.helpers import as_python, assert_same, picture
from tests.test_image_ops import mapped, natively
from tests.vectors import needs_unfused_pillow

pytestmark = pytest.mark.usefixtures("cpu_variant")
MODES = {1: "L", 3: "RGB", 4: "CMYK"}
ENHANCERS = [ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color]


def noise(rng, channels=(1, 3, 4)):
    height, width = (int(2 ** rng.uniform(0, 6.5)) for _ in range(2))
    return rng.integers(0, 256, (height, width, rng.choice(channels)), np.uint8)


def to_pillow(pixels):
    mode = MODES[pixels.shape[2]] if pixels.dtype == np.uint8 else "F"
    return Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes())


def assert_pixels(ours, theirs):
    assert_same([ours], [np.atleast_3d(np.asarray(theirs))])


def hue_shifted(picture, share):
    if picture.mode == "L":
        return picture
    hue, *others = picture.convert("HSV").split()
    hue = hue.point(lambda level: (level + int(share * 255)) % 256)
    return Image.merge("HSV", [hue, *others]).convert("RGB")


def test_the_hue_and_the_grey_of_a_quarter_of_all_colours():
    codes = np.arange(1 << 22, dtype="<u4") * np.uint32(0x9E3779B1)
    colours = codes.view(np.uint8).reshape(2048, 2048, 4)[..., :3]
    assert_pixels(image.adjust_colors(colours, hue=-0.13), hue_shifted(to_pillow(colours), -0.13))
    assert_pixels(image.grayscale(colours), to_pillow(colours).convert("L"))


@needs_unfused_pillow
def test_colour_changes_in_any_order():
    rng = np.random.default_rng(0)
    for case in range(200):
        pixels, order = noise(rng, (1, 3, 3)), rng.permutation(4)
        factors = rng.uniform(0, 2, 3) if case % 4 else rng.choice([0, 1, 0.6, 1.2, -1, 999], 3)
        amounts = [x if rng.random() < 0.7 else None for x in (*factors, rng.uniform(-0.5, 0.5))]
        expected = to_pillow(pixels)
        for at in order:
            if amounts[at] is not None and at == 3:
                expected = hue_shifted(expected, amounts[at])
            elif amounts[at] is not None:
                expected = ENHANCERS[at](expected).enhance(amounts[at])
        assert_pixels(image.adjust_colors(pixels, *amounts, order), expected)
        assert_pixels(image.grayscale(pixels, 3), to_pillow(pixels).convert("L").convert("RGB"))


@pytest.mark.parametrize(("rounds", "levels"), [(True, [1, 2, 2, 191]), (False, [0, 1, 2, 191])])
def test_blends_round_or_truncate(rounds, levels):
    row = np.tile(np.uint8([1, 2, 3, 255]), 11).reshape(1, -1, 1)
    assert change_colors(row, {"brightness": 0.75}, rounds=rounds).ravel().tolist() == levels * 11


def test_the_box_blur():
    rng = np.random.default_rng(0)
    for case in range(200):
        pixels, radii = noise(rng), (2 ** rng.uniform(-4, 8 if case % 3 else 1, 2)).tolist()
        radius = [radii[0], tuple(radii), (0, radii[1]), (radii[0], 0), case % 7][case % 5]
        expected = to_pillow(pixels).filter(ImageFilter.GaussianBlur(radius))
        assert_pixels(blur_by_boxes(pixels, radius), expected)
    batch = np.stack([picture(9, 40, seed) for seed in range(3)])
    rows = natively(Dataset.from_tensors(batch), lambda x: blur_by_boxes(x, 1.5))
    assert_same(rows[0], [blur_by_boxes(x, 1.5) for x in batch])


def random_matrix(rng, case):
    matrix = np.eye(3) + rng.normal(size=(3, 3)) * [[0.4, 0.4, 6], [0.4, 0.4, 6], [0.02, 0.02, 0]]
    if case % 5 == 1:  # ties between pixels
        matrix[:2] = np.round(matrix[:2], 1)
    if case % 7 == 1:
        matrix[0, 1] = matrix[1, 0] = 0
    if case % 14 == 1:  # a shift
        matrix[0, 0] = 1
    if case % 7 in (2, 3):  # along one axis
        matrix[case % 2] = np.eye(3)[case % 2]
    if case % 11 == 1:  # too large for fixed point
        matrix[1, 1] = 5000
    return matrix[: 2 if case % 3 else 3]


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic"])
@needs_unfused_pillow
def test_warps(method):
    rng = np.random.default_rng(0)
    for case in range(400):
        pixels, matrix = noise(rng), random_matrix(rng, case)
        fill = tuple(rng.integers(0, 256, pixels.shape[2]).tolist())
        if case % 4 == 1:
            pixels = (pixels >> 7) * 255
        if case % 13 == 1:
            pixels, fill = pixels[..., :1] / np.float32(255), 0.5
        size = tuple(rng.integers(1, 70, 2).tolist())
        kind = Image.Transform.AFFINE if len(matrix) == 2 else Image.Transform.PERSPECTIVE
        resampling, data = Image.Resampling[method.upper()], matrix.ravel().tolist()
        expected = to_pillow(pixels).transform(size[::-1], kind, data, resampling, fillcolor=fill)
        assert_pixels(image.warp(pixels, matrix, size, method, fill, inverse=True), expected)


@pytest.mark.parametrize("rows", [2, 3])
def test_a_mask_boxes_and_points_follow_the_image(rows):
    labels = np.zeros((60, 80), np.int64)
    labels[20:40, 25:55], labels[8:13, 38:43] = 1, 2
    boxes, points = np.array([[25, 20, 55, 40], [-90, 0, -80, 5]]), np.float64([[40.5, 10.5]])

    def function(mask):
        spread = np.array([[0.2, 0.2, 3], [0.2, 0.2, 3], [0.002, 0.002, 0]])
        matrix = [[1, 0, 15], [0, 1, 20], [0, 0, 1]] + random.uniform(-1, 1, (3, 3)) * spread
        pixels = (mask == 1).astype(np.uint16)[..., None] * 60000
        others = {"mask": mask, "mask_fill": -1, "boxes": boxes, "points": points}
        return image.warp(pixels, matrix[:rows], (120, 140), "bicubic", **others)

    source = Dataset.from_tensors(labels).repeat(20)
    results = natively(source, function)
    assert_same(results, mapped(source, as_python(function)))
    for pixels, mask, (box, gone), (point,) in results:
        assert (pixels.dtype, box.dtype, point.dtype) == (np.uint16, np.float32, np.float64)
        assert set(np.unique(mask)) == {-1, 0, 1, 2}
        assert ((pixels[..., 0] > 30000) != (mask == 1)).sum() < 12
        ys, xs = np.nonzero(mask == 1)
        np.testing.assert_allclose(box, [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], atol=1.5)
        np.testing.assert_allclose(point, np.argwhere(mask == 2).mean(0)[::-1] + 0.5, atol=0.5)
        assert gone[0] == gone[2] == 0


@pytest.mark.parametrize("shape", [(0, 5, 5, 3), (2, 5, 5, 0), (0, 5, 3)])
def test_nothing_stays_nothing(shape):
    empty = np.zeros(shape, np.uint8)
    assert blur_by_boxes(empty, 1).shape == shape
    if shape[-1]:
        assert (
            image.adjust_colors(empty, 1, 1, 1, 0).shape == image.grayscale(empty, 3).shape == shape
        )
    if shape[-3]:
        assert image.gaussian_blur(empty, 3).shape == shape
        assert image.warp(empty, np.eye(3), 5).shape == shape
        assert image.resize(empty, (5, 5), dtype=np.uint8).shape == shape


def test_an_inverse_matrix_moves_points_the_other_way():
    arguments = picture(9, 9), [[2, 0, 1], [0, 4, 0]], 5
    _, boxes, points = image.warp(*arguments, inverse=True, boxes=np.zeros((0, 4)), points=[3, 8])
    assert_same([boxes, points], [np.zeros((0, 4)), np.float32([1, 2])])
