"""What the CUDA path keeps and lets go, with mocks for the driver. tests/gpu has a real one."""

import os
import weakref
from unittest import mock

import numpy as np
import pytest
import torch

from pipeline import Dataset
from pipeline._frameworks.torch import cuda
from pipeline._frameworks.torch.forking import keep_after_fork
from pipeline._runtime.core import native
from pipeline._runtime.core.export import pooled_bytes
from pipeline.torch import DataLoader
from tests.gpu.test_dataloader import BATCH, STEPS, Numbered, assert_whole


@pytest.fixture
def driver(monkeypatch):
    """No copy ends until it is waited for."""
    driver = mock.MagicMock()
    driver.Event().query.return_value = False
    driver.cudart().cudaHostRegister.return_value = 0
    driver.cudart().cudaHostUnregister.return_value = 0
    monkeypatch.setattr(cuda, "_copy_stream", driver.Stream)
    yield driver
    while mapping := native.take_idle_pinned(0):
        native.unmap(*mapping)


def converter_on(driver):
    converter = cuda.ToCuda(torch.device("meta", 0), None)
    converter._cuda = driver
    return converter


def batch():
    return pooled_bytes(2 << 20, may_be_pinned=True)


def test_pooled_memory_is_held_until_its_copy_has_ended(driver):
    converter, array = converter_on(driver), batch()
    held = weakref.ref(array)
    converter.begin(array)
    del array
    assert held() is not None
    converter.close()
    assert held() is None


@pytest.mark.parametrize("leaf", [torch.from_numpy, lambda array: [array], np.copy])
def test_other_memory_is_staged_in_pinned_memory_which_is_held_as_long(leaf, driver):
    converter = converter_on(driver)
    converter.begin(leaf(batch()))
    assert driver.cudart().cudaHostRegister.called and native.take_idle_pinned(0) is None
    converter.close()
    assert batch().base.is_pinned


def test_the_next_epoch_keeps_the_batches_that_this_one_pinned(driver, monkeypatch):
    monkeypatch.setattr(cuda, "_KEPT_BYTES", 0)
    for _ in range(2):
        converter = converter_on(driver)
        for _ in range(6):
            converter.begin(batch())
        converter.close()
    assert driver.cudart().cudaHostRegister.call_count == 4
    assert not driver.cudart().cudaHostUnregister.called


def test_batches_of_many_sizes_share_the_memory_that_is_pinned(driver):
    converter, sizes = (
        converter_on(driver),
        np.random.default_rng(0).integers(1 << 20, 8 << 20, 200),
    )
    for size in sizes:
        converter.begin(pooled_bytes(size, may_be_pinned=True))
    converter.close()
    assert driver.cudart().cudaHostRegister.call_count < 16


def test_no_other_consumer_is_given_pinned_memory(driver):
    converter = converter_on(driver)
    for _ in range(6):
        converter.begin(batch())
    converter.close()
    rows = Dataset.range(12).map(lambda i: np.full(1 << 20, i, np.uint8)).batch(2)
    assert not any(array.base.is_pinned for array in rows)


@pytest.fixture
def allocations(monkeypatch):
    """Stands in for torch's allocator of pinned memory, and lists the storages that it made."""
    made, empty = [], torch.empty

    def allocate(*sizes, pin_memory=False, **settings):
        tensor = empty(*sizes, **settings)
        made.extend([weakref.ref(tensor.untyped_storage())] * pin_memory)
        return tensor

    monkeypatch.setattr(torch, "empty", allocate)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    return made


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("workers", [0, 8])
def test_pin_memory_writes_batches_into_torchs_allocations(allocations, workers):
    batches = list(DataLoader(Numbered(), BATCH, pin_memory=True, num_workers=workers))
    assert_whole(batches)
    assert len(allocations) == STEPS
    assert all(x.untyped_storage() is made() for (x, _), made in zip(batches, allocations))
    del batches
    assert not any(made() for made in allocations)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_only_a_few_large_batches_are_pinned_ahead(allocations, monkeypatch):
    monkeypatch.setattr("pipeline._frameworks.torch.dataloader.batches.PINNED_BYTES", 1 << 20)
    for step, _ in enumerate(DataLoader(Numbered(), BATCH, pin_memory=True, num_workers=8), 1):
        assert min(step + 3, STEPS) <= len(allocations) <= step + 4


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_frees_no_tensor_that_a_stream_has_used():
    tensor = torch.ones(4)
    keep_after_fork(tensor.untyped_storage())
    storage, view = weakref.ref(tensor.untyped_storage()), tensor.detach()[1:]
    del tensor
    if not (child := os.fork()):
        del view
        os._exit(storage() is None)
    del view
    assert os.waitpid(child, 0)[1] == 0 and storage() is None
