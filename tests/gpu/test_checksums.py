"""Batches of ImageNet's size arrive as the CPU made them, however they are consumed."""

import json
from itertools import islice

import numpy as np
import pytest
import torch

import pipeline
from pipeline import image, io
from tests.gpu import DEVICE
from tests.photo_pipeline import MEAN, STD

BATCH, EPOCHS = 256, 3
SLOW = 100_000_000  # clock cycles


def prepare(jpeg, label):
    x = image.random_resized_crop(io.decode_image(jpeg, channels=3), 224)
    return ((image.random_flip_left_right(x) - MEAN) / STD).transpose(2, 0, 1), label


def batches(folder):
    photos = pipeline.image_folder(folder).global_shuffle(seed=0).map(prepare).repeat(EPOCHS)
    return photos.batch(BATCH).with_options(pipeline.Options(seed=1))


def checksum(x, labels):
    """For each row. It is a sum of bits, so it is exact on any device."""
    return x.flatten(1).view(torch.int16).sum(1) + labels


def assert_equal(found, expected):
    assert [row.tolist() for row in found] == expected


@pytest.fixture(scope="module", params=[torch.float32, torch.bfloat16])
def dtype(request):
    return request.param


@pytest.fixture(scope="module")
def expected(full_size_photos, dtype):
    rows = [map(torch.from_numpy, batch) for batch in batches(full_size_photos)]
    sums = [checksum(x.to(dtype), labels).tolist() for x, labels in rows]
    assert len(np.unique(sums)) > 0.9 * np.size(sums)
    return sums


@pytest.fixture
def loader(full_size_photos, dtype):
    return batches(full_size_photos).as_torch(DEVICE, dtype=dtype)


def test_every_batch(loader, expected):
    assert_equal([checksum(*batch) for batch in loader], expected)


def test_a_resumed_run(loader, expected, full_size_photos, dtype):
    found = [checksum(*batch) for batch in islice(loader, 2)]
    rest = batches(full_size_photos).as_torch(DEVICE, dtype=dtype)
    rest.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert_equal(found + [checksum(*batch) for batch in rest], expected)


@pytest.mark.gpu
def test_on_a_second_stream_that_lags(loader, expected):
    found = []
    with torch.cuda.stream(torch.cuda.Stream()):
        for batch in loader:
            torch.cuda._sleep(SLOW)
            found.append(checksum(*batch))
    torch.cuda.synchronize()
    assert_equal(found, expected)


@pytest.mark.gpu
def test_through_a_cuda_graph_that_is_captured_in_mid_pass(loader, expected):
    steps, graph = iter(loader), torch.cuda.CUDAGraph()
    inputs = [leaf.clone() for leaf in next(steps)]
    found = [checksum(*inputs)]
    with torch.cuda.graph(graph):
        output = checksum(*inputs)
    for batch in steps:
        for static, leaf in zip(inputs, batch):
            static.copy_(leaf)
        graph.replay()
        found.append(output.clone())
    assert_equal(found, expected)
