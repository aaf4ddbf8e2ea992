"""The passes that fuse image ops change no bit."""

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, image
from pipeline._compiler import ir
from pipeline._compiler.frontend.trace import trace
from pipeline._compiler.passes.optimize import optimize
from pipeline._compiler.report import Report
from pipeline._runtime.core.structure import LEAF
from pipeline._types.spec import Spec, TensorSpec
from tests import against_python
from tests.helpers import assert_same, is_native, natively, picture

PICTURES = [picture(*size, seed=i) for i, size in enumerate([(1, 1), (3, 2), (37, 41), (90, 333)])]
MEAN, STD = np.float32([120, 110, 100]), np.float32([58, 57, 56])
TABLE = np.random.default_rng(0).permutation(256).astype(np.uint8)


def steps_of(function):
    spec = Spec(LEAF, (TensorSpec((None, None, 3), np.dtype(np.uint8)),))
    nodes = ir.nodes_of(optimize(trace(function, spec).graph, Report()).body)
    return {node.attrs["loop"].name if "loop" in node.attrs else node.op.name for node in nodes}


def check(function):
    dataset = Dataset.from_tensor_slices(PICTURES).map(function)
    assert is_native(dataset)
    assert_same(dataset, map(function, PICTURES))


def flipped_if_bright(x):
    return x[:, ::-1] if pipeline.random.uniform() < 2 else x


AFTER_A_RESIZE = {
    "mirror": lambda x: x[:, ::-1],
    "both flips": lambda x: x[::-1, ::-1],
    "two mirrors": lambda x: image.flip_left_right(x[:, ::-1]),
    "normalised": lambda x: (x - MEAN) / STD,
    "three steps": lambda x: (x / 255 - MEAN[None, None]) * STD,
    "flip between": lambda x: (x * 2)[::-1] + MEAN,
    "flip on a branch": lambda x: (flipped_if_bright(x) - MEAN) / STD,
    "reversed channels": lambda x: (x - MEAN)[..., ::-1] * STD,
    "operand of each column": lambda x: x[::-1] * np.arange(x.shape[1], dtype=np.float32)[:, None],
}


@pytest.mark.parametrize("size", [(1, 1), (5, 19), (64, 61)])
@pytest.mark.parametrize("name", AFTER_A_RESIZE)
def test_what_follows_a_resize(name, size, cpu_variant):
    check(lambda x: AFTER_A_RESIZE[name](image.resize(x, size)))
    check(lambda x: AFTER_A_RESIZE[name](image.resize(x.astype(np.float32)[:, ::-1], size)))


def test_a_resize_that_is_read_twice_or_has_a_computed_operand(cpu_variant):
    check(lambda x: ((y := image.resize(x, (9, 20)))[:, ::-1], y - 1))
    check(lambda x: image.resize(x, (9, 20)) - x[0, 0, ::-1].astype(np.float32))
    check(lambda x: image.resize(np.stack([x, ~x]), (9, 20))[:, :, ::-1] / STD)
    check(lambda x: image.resize(np.stack([x, ~x]), (9, 20))[::-1] / STD)
    check(lambda x: image.resize(x[..., :1], (9, 20)) / STD)


def test_random_flips_after_a_resize(cpu_variant):
    def flips(x):
        return image.random_flip_up_down(image.random_flip_left_right(x)) / 255

    source = Dataset.from_tensor_slices(PICTURES).repeat(4).with_options(pipeline.Options(seed=0))
    resized = [image.resize(x, (9, 20)) for x in PICTURES] * 4
    rows = source.map(lambda x: flips(image.resize(x, (9, 20))))
    ways = [(down, across) for down in (1, -1) for across in (1, -1)]
    found = [
        next(way for way in ways if np.array_equal(row, x[:: way[0], :: way[1]] / 255))
        for row, x in zip(rows, resized, strict=True)
    ]
    assert len(set(found)) > 2


def test_a_resize_takes_in_its_flip_and_arithmetic():
    steps = steps_of(lambda x: (flipped_if_bright(image.resize(x, (8, 8))) - MEAN) / STD)
    assert "resize_bilinear_fused" in steps
    assert not steps & {"index", "subtract, divide", "resize_bilinear"}


def channels_first(x):
    return (x.transpose(2, 0, 1).astype(np.float32) / 255 - MEAN[:, None, None]) / STD[
        :, None, None
    ]


POINT_OPS = {
    "gamma": (lambda x: ((x / 255) ** 0.7 * 255).astype(np.uint8), "gather"),
    "two tables": (lambda x: TABLE[image.solarize(TABLE[x], 100)], "gather"),
    "of the data": (lambda x: (np.sqrt(x / (x.max() + 1.0)) * 200).astype(np.uint8), "gather"),
    "channels first": (channels_first, "channel_tables"),
    "mirrored": (lambda x: channels_first(x[:, ::-1]), "channel_tables"),
    "clipped": (
        lambda x: np.clip((x.astype(np.float32) - MEAN) * STD, 0, 255).astype(np.uint8),
        "astype(float32), subtract, multiply, clip, astype(uint8)",
    ),
}


@pytest.mark.parametrize("name", POINT_OPS)
def test_point_ops_fold_into_one_step(name, cpu_variant):
    function, step = POINT_OPS[name]
    assert step in steps_of(function)
    check(function)


@pytest.mark.parametrize("step", [1, -1, 2])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_tables_of_channels_take_any_width_and_strides(channels, step, cpu_variant):
    scales = np.arange(1, channels + 1, dtype=np.float32)[:, None, None]

    def function(x):
        return np.sqrt(x[:, ::step].transpose(2, 0, 1).astype(np.float32)) / scales

    generator = np.random.default_rng(0)
    sizes = [(2, width) for width in range(1, 70)] + [(70, 131)]
    images = [generator.integers(0, 256, (*size, channels), np.uint8) for size in sizes]
    assert_same(natively(Dataset.from_tensor_slices(images).map(function)), map(function, images))


def _mirrored_in_a_branch(x, coin):
    return x[:, ::-1] if coin else x


MIRRORINGS = {
    "none": lambda x, coin: x,
    "always": lambda x, coin: x[:, ::-1],
    "in a branch": _mirrored_in_a_branch,
    "in the other branch": lambda x, coin: _mirrored_in_a_branch(x, not coin),
    "upside down": lambda x, coin: x[::-1],
}


@pytest.mark.parametrize("mirroring", MIRRORINGS)
@pytest.mark.parametrize(
    "shape", [(32, 32, 3), (9, 70, 1), (5, 3, 4), (20, 20, 2), (6, 6, 5), (2, 1100, 3)]
)
def test_what_follows_a_padded_crop(mirroring, shape, cpu_variant):
    height, width, channels = shape
    mean = np.arange(channels, dtype=np.float32)[::-1] * 9

    def function(x, top, left, coin):
        x = np.pad(x, ((4, 2), (3, 5), (0, 0)), constant_values=7)
        x = MIRRORINGS[mirroring](x[top : top + height, left : left + width], coin)
        return (x - mean) / np.float32(63), top

    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (60, *shape), np.uint8)
    against_python.check(function, images, *rng.integers(-2, 12, (2, 60)), rng.random(60) < 0.5)


@pytest.mark.parametrize("second", [np.add, np.subtract, np.multiply, np.divide, None])
@pytest.mark.parametrize("first", [np.add, np.subtract, np.multiply, np.divide])
def test_arithmetic_on_a_padded_crop_has_numpys_bits(first, second, cpu_variant):
    rng = np.random.default_rng(0)
    levels = np.arange(256, dtype=np.uint8).reshape(1, 16, 16, 1).repeat(3, -1).repeat(2, 0)
    # The reciprocals of the last ones overflow, or lose bits.
    odd = [[255, 3, -7], [1e-39, 1, 1], [1, 3e38, 1], [1, 1, np.inf], [1, 7e-37, 1e37]]
    for a, b in [*rng.normal(0, 50, (3, 2, 3)), *zip(odd, odd[::-1]), *zip(odd, [odd[0]] * 5)]:

        def function(x, top, a=np.float32(a), b=np.float32(b)):  # noqa: B008
            x = first(np.pad(x, ((1, 1), (1, 1), (0, 0)))[top : top + 17, top : top + 17], a)
            return second(x, b) if second else x

        with np.errstate(all="ignore"):
            got = Dataset.from_tensor_slices((levels, [0, 1])).map(function)
            for ours, theirs in zip(got, map(function, levels, [0, 1]), strict=True):
                assert ours.tobytes() == theirs.tobytes()


def test_autocontrast_and_equalize_treat_three_channels_as_each_alone(cpu_variant):
    rng = np.random.default_rng(0)
    for height, width in (1, 1), (3, 21), (8, 8), (37, 131):
        x = rng.integers([0, 60, 9], [256, 200, 10], (height, width, 3)).astype(np.uint8)
        for op in image.autocontrast, image.equalize:
            alone = np.concatenate([op(x[..., c : c + 1]) for c in range(3)], -1)
            assert_same([op(x), *natively(Dataset.from_tensors(x).map(op))], [alone] * 2)
