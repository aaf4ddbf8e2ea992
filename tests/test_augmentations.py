"""The recipes that people write run wholly native, and give what Python gives."""

import numpy as np
import pytest

import pipeline
from examples import augmentations
from pipeline import Dataset, random
from tests.helpers import as_python, assert_same, configured, counting_python, is_native


def cut_mix_by_padding(first, second):
    (a, a_label), (b, b_label) = first, second
    side = np.sqrt(1 - random.beta(0.25, 0.25))
    cut, centre = np.int32(32 * side), random.integers(0, 32, 2, np.int32)
    top, left = np.clip(centre - cut // 2, 0, 31)
    bottom, right = np.clip(centre + cut // 2, 0, 32)
    height, width = bottom - top, right - left
    if height == 0:
        height += 1
    if width == 0:
        width += 1
    widths = ((top, 32 - top - height), (left, 32 - left - width), (0, 0))
    old, new = (np.pad(x[top : top + height, left : left + width], widths) for x in (a, b))
    share = np.float32(1 - height * width / 32**2)
    return a - old + new, share * np.eye(10)[a_label] + (1 - share) * np.eye(10)[b_label]


def cut_mix_with_no_cast(first, second):
    (a, a_label), (b, b_label) = first, second
    half = int(16 * (1 - random.beta(1, 1)) ** 0.5)
    y, x = random.integers(32), random.integers(32)
    top, bottom, left, right = (
        max(y - half, 0),
        min(y + half, 32),
        max(x - half, 0),
        min(x + half, 32),
    )
    mixed = a.copy()
    mixed[top:bottom, left:right] = b[top:bottom, left:right]
    share = 1 - (bottom - top) * (right - left) / 1024
    return mixed, share * pipeline.one_hot(a_label, 10) + (1 - share) * pipeline.one_hot(
        b_label, 10
    )


def flip_boxes_by_stacking(row):
    x, boxes = row["image"], row["boxes"]
    if random.uniform() > 0.5:
        x = pipeline.image.flip_left_right(x)
        boxes = np.stack([1 - boxes[:, 2], boxes[:, 1], 1 - boxes[:, 0], boxes[:, 3]], axis=-1)
    return x, boxes * np.tile(x.shape[1::-1], 2)


SOURCES_OF = {
    cut_mix_by_padding: augmentations.cut_mix,
    cut_mix_with_no_cast: augmentations.cut_mix,
    flip_boxes_by_stacking: augmentations.flip_with_boxes,
}


@pytest.mark.parametrize(
    "function", [*augmentations.pipelines(1), *SOURCES_OF], ids=lambda f: f.__name__
)
def test_recipe(function):
    def built(wrapped):
        random.set_seed(0)
        source = augmentations.pipelines()[SOURCES_OF.get(function, function)]
        return source, source.map(wrapped)

    source, dataset = built(function)
    assert is_native(dataset), dataset.explain()
    with counting_python() as calls:
        rows = list(dataset)
    assert calls == []
    assert_same(rows, built(as_python(function))[1])
    assert_same(rows, configured(built(function)[1], optimize=False, chunk_rows=3))
    source.set_epoch(0)
    assert_same(source, built(function)[0])


def test_cut_mix_weighs_labels_by_the_area_pasted():
    black, white = (Dataset.from_tensors((np.full((32, 32, 3), i), i)).repeat(200) for i in (0, 1))
    x, labels = next(iter(Dataset.zip(black, white).map(augmentations.cut_mix).batch(200)))
    np.testing.assert_allclose(labels[:, 1], x.mean(axis=(1, 2, 3)), atol=1e-6)
    assert 0.1 < labels[:, 1].mean() < 0.5
