"""Our own JPEG decoder: every small size, damaged files, and what it remembers between epochs.

tests/fuzz/jpeg.c goes further with damage, under sanitizers.
"""

import itertools

import numpy as np
import pytest

import pipeline
from pipeline import Dataset, image, io, random
from pipeline._runtime.core import native
from tests.helpers import assert_same, configured, encoded, picture, pillow_pixels, rows_of
from tests.vectors import VECTOR_BITS

SAMPLINGS = [{"mode": "L"}, {"subsampling": 0}, {"subsampling": 1}, {"subsampling": 2}]
own_decoder = pytest.mark.skipif(
    pipeline.build_info()["cpu"] == "portable", reason="this CPU uses only libjpeg-turbo"
)


def with_a_random_box(data):
    height, width = io.extract_jpeg_shape(data)[:2]
    top, left = random.integers(height), random.integers(width)
    bottom, right = random.integers(top, height) + 1, random.integers(left, width) + 1
    return (top, bottom, left, right), io.decode_jpeg(data, 3)[top:bottom, left:right]


def assert_crops_equal(crops, wholes):
    for ((top, bottom, left, right), crop), whole in zip(crops, wholes, strict=True):
        assert np.array_equal(crop, whole[top:bottom, left:right])


@pytest.mark.parametrize("sampling", SAMPLINGS, ids=str)
def test_every_size_to_64_and_every_quality(sampling):
    source, sides = picture(64, 64), range(1, 65)
    files = [
        encoded(
            source[:height, :width],
            quality=1 + at % 100,
            optimize=at % 3 == 0,
            restart_marker_blocks=at % 7 // 4 * (1 + at % 5),
            **sampling,
        )
        for at, (height, width) in enumerate(itertools.product(sides, sides))
    ]
    wholes, dataset = list(map(pillow_pixels, files)), Dataset.from_tensor_slices(files)
    for bits in VECTOR_BITS.values():
        native.limit_vectors(bits)
        assert all(map(np.array_equal, dataset.map(lambda f: io.decode_jpeg(f, 3)), wholes))
        crops = configured(dataset.map(with_a_random_box), seed=0)
        assert_crops_equal(crops.repeat(3), wholes * 3)


def damaged(data, generator):
    data = bytearray(data)
    for _ in range(generator.integers(1, 4)):
        data[generator.integers(2, len(data))] = generator.integers(256)
    return bytes(data)


def test_damaged_files_give_what_libjpeg_gives():
    generator = np.random.default_rng(0)
    whole = [
        encoded(picture(33, 47), restart_marker_blocks=blocks, **sampling)
        for sampling in SAMPLINGS
        for blocks in (0, 2)
    ]
    files = [damaged(whole[i % len(whole)], generator) for i in range(1000)]
    source = Dataset.from_tensor_slices(files)
    dataset = source.map(lambda f: io.decode_jpeg(f, 3, max_pixels=1 << 18))
    outcomes = []
    for bits in VECTOR_BITS.values():
        native.limit_vectors(bits)
        outcomes.append(rows_of(dataset))
    for outcome in outcomes[1:]:
        assert_same(outcome, outcomes[0])
    assert 100 < sum(isinstance(row, np.ndarray) for row in outcomes[0]) < 900


def row_index_of(dataset):
    return dataset._traced_node.history.row_index


@own_decoder
def test_later_epochs_begin_from_the_index_and_give_the_same_pixels():
    files = [encoded(picture(90, 70, i), **SAMPLINGS[i % 4]) for i in range(40)]
    crops = Dataset.from_tensor_slices(files).map(with_a_random_box)
    for _ in range(4):
        assert_crops_equal(crops, map(pillow_pixels, files))
    assert row_index_of(crops).hits > 2 * len(files)
    assert row_index_of(crops).size < 250 * len(files)


@own_decoder
def test_the_index_is_not_used_for_a_file_that_changed_but_kept_its_size(tmp_path):
    versions = [encoded(picture(90, 70, seed)) for seed in range(2)]
    path, size = tmp_path / "photo.jpg", max(map(len, versions))
    names = Dataset.from_tensors(str(path)).repeat(20)
    crops = names.map(lambda name: with_a_random_box(io.read_file(name)))
    for version in versions:
        path.write_bytes(version.ljust(size, b"\0"))
        assert_crops_equal(crops, [pillow_pixels(version)] * 20)
    assert row_index_of(crops).hits > 20


@own_decoder
def test_the_index_stays_within_an_eighth_of_the_budget():
    files = [encoded(picture(90, 70, i)) for i in range(200)]
    crops = Dataset.from_tensor_slices(files).map(with_a_random_box)
    for budget in (80_000, 16_000):
        assert_crops_equal(configured(crops, ram_budget=budget), map(pillow_pixels, files))
        assert budget / 16 < row_index_of(crops).size <= budget / 8


def test_a_huge_size_is_refused_from_the_header(cpu_variant):
    data = encoded(picture(16, 16))
    at = data.index(b"\xff\xc0") + 5
    huge = data[:at] + (60_000).to_bytes(2) * 2 + data[at + 4 :]
    assert io.extract_jpeg_shape(huge).tolist() == [60_000, 60_000, 3]
    with pytest.raises(pipeline.DataError, match="60000x60000, more than max_pixels"):
        list(
            Dataset.from_tensors(huge).map(
                lambda f: image.random_resized_crop(io.decode_jpeg(f), 8)
            )
        )
