"""The ops for PyTorch recipes give what torchvision gives."""

import numpy as np
import pytest
import torch
from PIL import Image

from pipeline import Dataset, image
from pipeline._ops.image import policies
from tests.helpers import assert_same, configured, picture
from tests.integration.beside_torch import import_module

v2 = import_module("torchvision.transforms.v2")
functional = v2.functional

BYTES = picture(61, 83)
KINDS = {"uint8": BYTES, "float32": BYTES / np.float32(255), "grey": BYTES[..., :1] // 2 + 9}
every_kind = pytest.mark.parametrize("pixels", KINDS.values(), ids=KINDS)
MODES = {"nearest": v2.InterpolationMode.NEAREST, "bilinear": v2.InterpolationMode.BILINEAR}


def through(function, pixels, *args, **kwargs):
    tensor = torch.from_numpy(pixels).permute(2, 0, 1).contiguous()
    return function(tensor, *args, **kwargs).permute(1, 2, 0).numpy()


def assert_close(ours, theirs, strays=0.0):
    """`strays` is for pixels that lie on a tie between two sources, which rounding decides."""
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    error = np.abs(ours.astype(float) - theirs)
    assert (error > (1 if ours.dtype == np.uint8 else 2e-5)).mean() <= strays
    assert strays or error.mean() < 0.03


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("shape", [(375, 500), (333, 251), (100, 180), (256, 256), (600, 301)])
def test_the_evaluation_recipe_has_the_same_pixels(shape, method):
    pixels = picture(*shape)
    recipe = v2.Compose([v2.Resize(256, v2.InterpolationMode(method)), v2.CenterCrop(224)])
    ours = image.center_crop(image.resize_shorter(pixels, 256, method), 224)
    assert_same([ours], [np.asarray(recipe(Image.fromarray(pixels)))])
    floats = pixels / np.float32(255)
    ours = image.center_crop(image.resize_shorter(floats, 256, method), 224)
    np.testing.assert_allclose(ours, through(recipe, floats), atol=5e-5)


@pytest.mark.parametrize("size", [(10, 10), (58, 80), (64, 20), (62, 90)])
def test_center_crop(size):
    assert_same([image.center_crop(BYTES, size)], [through(functional.center_crop, BYTES, size)])


@every_kind
@pytest.mark.parametrize(
    ("ours", "theirs", "amounts"),
    [
        (image.enhance_brightness, functional.adjust_brightness, [0, 0.37, 1.9]),
        (image.enhance_color, functional.adjust_saturation, [0, 0.37, 1.9]),
        (image.enhance_contrast, functional.adjust_contrast, [0, 0.37, 1.9]),
        (image.enhance_sharpness, functional.adjust_sharpness, [0, 0.37, 1.9]),
        (image.posterize, functional.posterize, [0, 3, 8]),
        (image.solarize, functional.solarize, [0, 0.6, 1]),
        (image.autocontrast, functional.autocontrast, [None]),
        (image.equalize, functional.equalize, [None]),
        (image.invert, functional.invert, [None]),
    ],
)
def test_pixel_ops(ours, theirs, amounts, pixels):
    for amount in amounts:
        given = [] if amount is None else [amount]
        for part in (pixels, pixels[:2, :5].copy(), np.full_like(pixels, pixels.max())):
            assert_close(ours(part, *given), through(theirs, part, *given))


@every_kind
@pytest.mark.parametrize("method", MODES)
@pytest.mark.parametrize("center", [None, [7, 40]])
def test_affine(pixels, method, center):
    for warp in [
        (0, [3, -2], 1, [0, 0]),
        (33, [0, 0], 1, [0, 0]),
        (-100, [4.2, 1], 0.7, [12, -20]),
    ]:
        theirs = through(functional.affine, pixels, *warp, MODES[method], center=center)
        assert_close(image.affine(pixels, *warp, method, center=center), theirs, strays=1e-3)
    filled = through(functional.affine, pixels, 33, [0, 0], 1, [0, 0], fill=[1.0])
    assert_close(image.affine(pixels, 33, fill=1), filled, strays=1e-3)


def test_random_rotation_turns_the_same_way():
    ours = image.random_rotation(BYTES, (25, 25))
    assert_close(ours, through(v2.RandomRotation((25, 25)), BYTES), strays=1e-3)


@every_kind
@pytest.mark.parametrize("policy", [v2.RandAugment(), v2.TrivialAugmentWide()], ids=type)
def test_each_op_of_a_policy_at_several_magnitudes(policy, pixels):
    is_wide = isinstance(policy, v2.TrivialAugmentWide)
    limits = policies.TRIVIAL_LIMITS if is_wide else policies.rand_augment_limits(pixels)
    assert len(policy._AUGMENTATION_SPACE) == policies.OP_COUNT
    for op, (name, (magnitudes, is_signed)) in enumerate(policy._AUGMENTATION_SPACE.items()):
        for level, sign in [(0, 1), (9, 1), (23, -1), (29, 1)]:
            table = magnitudes(31, *pixels.shape[:2])
            magnitude = 0.0 if table is None else float(table[level]) * (sign if is_signed else 1)
            apply = policy._apply_image_or_video_transform
            theirs = through(apply, pixels, name, magnitude, MODES["nearest"], policy._fill)
            ours = policies.apply_op(pixels, limits, np.int64(op), sign * level / 30, "nearest", 0)
            assert_close(ours, theirs, strays=0.02)


def test_erased_boxes_are_distributed_alike():
    ones, count = np.ones((30, 40, 1), np.float32), 4000
    torch.manual_seed(0)
    theirs = np.stack([through(v2.RandomErasing(), ones) for _ in range(count)])
    erased = Dataset.from_tensors(ones).repeat(count).map(image.random_erasing).batch(count)
    (ours,) = configured(erased, seed=0)
    assert np.abs(ours.mean(axis=0) - theirs.mean(axis=0)).max() < 0.035
    assert abs(ours.all(axis=(1, 2, 3)).mean() - theirs.all(axis=(1, 2, 3)).mean()) < 0.04


@pytest.mark.parametrize("method", ["nearest", "box", "bilinear", "hamming", "bicubic", "lanczos"])
def test_resizing_to_uint8(method):
    theirs = v2.Resize((40, 100), v2.InterpolationMode(method))(Image.fromarray(BYTES))
    assert_same([image.resize(BYTES, (40, 100), method, dtype=np.uint8)], [np.asarray(theirs)])


def test_jitter_has_the_same_pixels_for_the_same_draws():
    jitter, original = v2.ColorJitter(0.8, 0.8, 0.8, 0.5), Image.fromarray(BYTES)
    torch.manual_seed(0)
    for _ in range(50):
        drawn = jitter.make_params([])
        order, *amounts = drawn.values()
        ours = image.adjust_colors(BYTES, *amounts, order.numpy())
        assert_same([ours], [np.asarray(jitter.transform(original, drawn))])
    assert_same([image.grayscale(BYTES, 3)], [np.asarray(v2.Grayscale(3)(original))])


def test_jittered_colours_are_distributed_alike():
    pixels, count = np.uint8([[[250, 40, 20], [30, 90, 160]]]), 3000
    ranges = 1.5, (0.2, 1.1), 0.9, 0.2
    torch.manual_seed(0)
    jitter = v2.ColorJitter(*ranges)
    theirs = np.stack([jitter(Image.fromarray(pixels)) for _ in range(count)])
    jittered = (
        Dataset.from_tensors(pixels).repeat(count).map(lambda x: image.color_jitter(x, *ranges))
    )
    (ours,) = configured(jittered.batch(count), seed=0)
    levels = np.arange(256)
    shares = [(sample[..., None] <= levels).mean(axis=0) for sample in (ours, theirs)]
    assert np.abs(shares[0] - shares[1]).max() < 0.055  # Kolmogorov-Smirnov, at p = 0.0002


@every_kind
def test_gaussian_blur(pixels):
    rng = np.random.default_rng(0)
    for case in range(30):
        part = pixels[: rng.integers(1, 62), : rng.integers(1, 84)].copy()
        sizes = [2 * int(rng.integers(min(side, 14))) + 1 for side in part.shape[1::-1]]
        sigma = [None, rng.uniform(0.1, 2), rng.uniform(0.01, 9, 2).tolist()][case % 3]
        theirs = through(functional.gaussian_blur, part, sizes, sigma)
        assert_close(image.gaussian_blur(part, sizes, sigma), theirs)
