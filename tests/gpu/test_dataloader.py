"""`pipeline.torch.DataLoader` with `device=` and `pin_memory=`, against torch's own."""

import os

import numpy as np
import pytest
import torch
from torch.utils import data

from pipeline.torch import DataLoader
from tests.gpu import DEVICE

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")
STEPS, BATCH, WIDTH = 30, 4, 1 << 18
SLOW = 40_000_000  # clock cycles
SETTINGS = [
    pytest.param({}, id="compiled"),
    pytest.param({"num_workers": 2}, id="compiled, ahead"),
    pytest.param({"compile": False}, id="Python"),
    pytest.param({"compile": False, "num_workers": 2}, id="workers"),
    pytest.param({"collate_fn": lambda rows: data.default_collate(rows)}, id="collate_fn"),
]


class Numbered(data.Dataset):
    """Batches of 4 MiB, in which every value is the step's number. The last one is short."""

    def __len__(self):
        return STEPS * BATCH - 1

    def __getitem__(self, index):
        return np.full(WIDTH, index // BATCH, np.float32), index


def assert_whole(batches):
    expected = data.DataLoader(Numbered(), BATCH)
    for found, batch in zip(batches, expected, strict=True):
        assert all(torch.equal(ours.cpu(), theirs) for ours, theirs in zip(found, batch))


def test_the_dataset_compiles():
    assert DataLoader(Numbered(), BATCH).explain().count("native") == 2


@pytest.mark.parametrize("settings", SETTINGS)
def test_batches_reach_the_device(settings):
    loader = DataLoader(Numbered(), BATCH, device=DEVICE, **settings)
    for _ in range(2):
        batches = list(loader)
        assert {leaf.device.type for batch in batches for leaf in batch} == {DEVICE}
        assert_whole(batches)


@pytest.mark.gpu
@pytest.mark.parametrize("settings", SETTINGS)
def test_a_pinned_batch_outlasts_the_programs_own_slow_copy(settings):
    kept, stream = [], torch.cuda.Stream()
    for batch in DataLoader(Numbered(), BATCH, pin_memory=True, **settings):
        assert all(leaf.is_pinned() for leaf in batch)
        with torch.cuda.stream(stream):
            torch.cuda._sleep(SLOW)
            kept.append([leaf.cuda(non_blocking=True) for leaf in batch])
    torch.cuda.synchronize()
    assert_whole(kept)


@pytest.mark.gpu
@pytest.mark.parametrize("settings", SETTINGS)
def test_pin_memory_and_a_device_go_together(settings):
    batches = list(DataLoader(Numbered(), BATCH, pin_memory=True, device="cuda", **settings))
    assert all(leaf.is_cuda for batch in batches for leaf in batch)
    assert_whole(batches)


@pytest.mark.gpu
def test_a_forked_child_can_drop_a_pinned_batch_that_was_copied():
    batches = iter(DataLoader(Numbered(), BATCH, pin_memory=True))
    x = next(batches)[0]
    x.cuda(non_blocking=True)
    if not (child := os.fork()):
        del x, batches
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


class Made(data.Dataset):
    def __init__(self, item):
        self.item = item

    def __len__(self):
        return 10

    def __getitem__(self, index):
        return self.item(index)


def assert_as_torchs(dataset):
    for ours, theirs in zip(DataLoader(dataset, 4), data.DataLoader(dataset, 4), strict=True):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_dataset_may_hold_or_make_tensors_on_the_device():
    table = torch.arange(30.0, device=DEVICE).view(10, 3)
    assert_as_torchs(data.TensorDataset(table, torch.arange(10)))
    assert_as_torchs(Made(lambda i: torch.tensor([i]).to(DEVICE)))
    assert_as_torchs(Made(lambda i: torch.full((2,), i, device=DEVICE)))
    assert_as_torchs(Made(lambda i: torch.tensor([i]).to(table)))


@pytest.mark.parametrize("item", [lambda i: torch.tensor([i]), lambda i: (np.full(2, i), i, 0.5)])
def test_the_default_device_is_obeyed(item):
    with torch.device(DEVICE):
        assert_as_torchs(Made(item))
