"""What the CUDA path keeps and lets go, with mocks for the driver. tests/gpu has a real one."""

import weakref
from unittest import mock

import numpy as np
import pytest
import torch

from pipeline import Dataset
from pipeline._frameworks.torch import cuda
from pipeline._runtime.core import native
from pipeline._runtime.core.export import pooled_bytes


@pytest.fixture
def driver(monkeypatch):
    """No copy ends until it is waited for, and every tensor is in pinned memory already."""
    driver = mock.MagicMock()
    driver.Event().query.return_value = False
    driver.cudart().cudaHostRegister.return_value = 0
    driver.cudart().cudaHostUnregister.return_value = 0
    monkeypatch.setattr(cuda, "_copy_stream", driver.Stream)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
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
