"""What the CUDA path keeps and lets go, with mocks for the driver. test_cuda.py has a real one."""

import weakref
from unittest import mock

import numpy as np
import pytest
import torch

from pipeline._feed import cuda
from pipeline._runtime import native
from pipeline._runtime.export import pooled_bytes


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


@pytest.mark.parametrize("leaf", [np.asarray, np.transpose, torch.from_numpy])
def test_pooled_memory_is_held_until_its_copy_has_ended(leaf, driver):
    converter, array = converter_on(driver), pooled_bytes(2 << 20)
    held = weakref.ref(array)
    converter.begin(leaf(array))
    del array
    assert held() is not None
    converter.close()
    assert held() is None


def test_the_next_epoch_keeps_the_batches_that_this_one_pinned(driver, monkeypatch):
    monkeypatch.setattr(cuda, "_KEPT_BYTES", 0)
    for _ in range(2):
        converter = converter_on(driver)
        for _ in range(6):
            converter.begin(pooled_bytes(2 << 20))
        converter.close()
    assert driver.cudart().cudaHostRegister.call_count == 4
    assert not driver.cudart().cudaHostUnregister.called
