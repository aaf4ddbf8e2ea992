"""The copies to a GPU, and the pinned memory that they read."""

import gc
import os

import numpy as np
import pytest
import torch

from pipeline import AUTOTUNE, Dataset
from pipeline._frameworks.torch import cuda
from pipeline._runtime.core import native
from tests.helpers import assert_same, configured, pull, resumed, wait_until
from tests.photo_pipeline import photo_batches

pytestmark = pytest.mark.gpu
SLOW = 40_000_000  # clock cycles


@pytest.fixture(autouse=True)
def nothing_pinned():
    torch.cuda.init()
    gc.collect()
    cuda._latest_mappings.clear()
    while mapping := native.take_idle_pinned(0):
        assert not int(torch.cuda.cudart().cudaHostUnregister(mapping[0]))
        native.unmap(*mapping)


def numbered(count, width=1 << 18):
    rows = Dataset.range(4 * count).map(lambda i: (np.full(width, i // 4, np.int32), i // 4))
    return rows.batch(4)


def copy_stream():
    return cuda._copy_stream(torch.device("cuda", torch.cuda.current_device()))


def overwritten_batches():
    """The workers run far ahead of a copy stream that is held up before every batch."""
    kept = []
    for x, y in numbered(60).as_torch("cuda"):
        with torch.cuda.stream(copy_stream()):
            torch.cuda._sleep(SLOW)
        kept.append((x, y))
    return [i for i, (x, y) in enumerate(kept) if not ((x == i).all() and (y == i).all())]


def test_no_batch_is_overwritten_while_a_slow_stream_copies_it():
    assert overwritten_batches() == []


def test_that_would_show_if_buffers_were_let_go_early(monkeypatch):
    monkeypatch.setattr(cuda.ToCuda, "_release", lambda self, most: self._in_flight.clear())
    assert overwritten_batches() != []


def test_a_programs_own_copies_are_whole_after_a_cuda_loader_has_pinned_memory():
    assert overwritten_batches() == []
    kept = []
    for x, _ in numbered(60).as_torch():
        assert not x.is_pinned()
        torch.cuda._sleep(SLOW)
        kept.append(x.to("cuda", non_blocking=True))
    assert [x.unique().tolist() for x in kept] == [[number] for number in range(60)]


def test_ragged_batches_are_pinned_in_the_first_epoch(monkeypatch):
    pin, was_pinned = cuda.ToCuda._pin, []

    def watching(self, buffer):
        was_pinned.append(buffer.is_pinned)
        return pin(self, buffer)

    monkeypatch.setattr(cuda.ToCuda, "_pin", watching)
    ones = np.ones(16 << 20, np.uint8)
    lengths = np.random.default_rng(0).integers(1 << 20, 16 << 20, 80)
    rows = Dataset.from_tensor_slices(lengths.repeat(4)).map(lambda length: ones[:length])
    for _ in range(2):
        was_pinned.clear()
        sums = [x.sum() for x in rows.padded_batch(4).as_torch("cuda")]
        assert [total.item() for total in sums] == list(4 * lengths)
    assert was_pinned.count(False) <= 8


def test_every_leaf_reaches_the_gpu():
    def element(i):
        views = [torch.full((3, side, side), float(i)) for side in (300, 8)]
        return {"views": views, "own": torch.full((2,), float(i), device="cuda"), "name": "a"}

    for number, found in enumerate(Dataset.range(5).map(element).as_torch("cuda", dtype="float16")):
        for leaf in (*found["views"], found["own"]):
            assert (leaf.is_cuda, leaf.dtype, leaf.unique().item()) == (True, torch.half, number)


def test_a_sparse_tensor_reaches_the_gpu():
    rows = Dataset.range(3).map(lambda i: (torch.eye(3) * int(i)).to_sparse())
    found = [(x.is_cuda, x.is_sparse, x.sum().item()) for x in rows.as_torch("cuda")]
    assert found == [(True, True, 3 * i) for i in range(3)]


@pytest.mark.parametrize("size", [8, 64 << 10, (64 << 10) + 8, 900 << 10])
def test_a_leaf_of_any_size_is_copied_without_waiting_for_the_stream(size):
    rows = Dataset.range(99).map(lambda i: np.full(size // 8, i))
    batches = iter(rows.as_torch("cuda"))
    kept = [next(batches) for _ in range(40)]
    torch.cuda.synchronize()
    with torch.cuda.stream(copy_stream()):
        torch.cuda._sleep(50 * SLOW)
    kept.append(next(batches))
    assert not copy_stream().query()
    assert [x.unique().item() for x in [*kept, *batches]] == list(range(99))


def test_nor_is_one_overwritten_on_the_gpu_while_a_slow_step_has_yet_to_read_it():
    sums = []
    for x, _ in numbered(30).as_torch("cuda"):
        torch.cuda._sleep(SLOW)
        sums.append(x.double().mean())
    assert [total.item() for total in sums] == list(range(30))


def test_a_dropped_iterator_waits_for_its_copies():
    batches = iter(numbered(60).as_torch("cuda"))
    next(batches), next(batches)
    with torch.cuda.stream(copy_stream()):
        torch.cuda._sleep(20 * SLOW)
    kept = [next(batches)[0] for _ in range(2)]
    del batches
    assert len(list(numbered(60).skip(30))) == 30
    assert [x.unique().tolist() for x in kept] == [[2], [3]]


def test_workers_write_straight_into_pinned_memory(monkeypatch):
    move, was_pinned = cuda.ToCuda.move, []

    def watching(self, tensor, array):
        was_pinned.append(tensor.is_pinned())
        return move(self, tensor, array)

    monkeypatch.setattr(cuda.ToCuda, "move", watching)
    for _ in numbered(1000).map(lambda x, _: x).as_torch("cuda"):
        pass
    assert np.mean(was_pinned) > 0.8


def test_idle_pinned_memory_is_given_back(monkeypatch):
    monkeypatch.setattr(cuda, "_KEPT_BYTES", 0)
    for width in (1 << 22, 1 << 16, 1 << 16, 1 << 16):
        assert len(list(numbered(12, width).as_torch("cuda"))) == 12
        gc.collect()
    assert native.take_idle_pinned(32 << 20) is None


def test_a_batch_that_cannot_be_pinned_still_arrives(monkeypatch):
    monkeypatch.setattr(cuda, "_PORTABLE", 1 << 20)  # a flag that CUDA refuses
    with pytest.warns(UserWarning, match="could not pin"):
        means = [x.double().mean().item() for x, _ in numbered(5, 1_400_000).as_torch("cuda")]
    assert means == list(range(5))


def test_batches_equal_those_on_the_cpu(photo_folder):
    on_device = list(photo_batches(photo_folder).prefetch_to_device("cuda", AUTOTUNE))
    assert all(x.is_cuda and y.is_cuda for x, y in on_device)
    on_host = [(x.cpu().numpy(), y.cpu().numpy()) for x, y in on_device]
    assert_same(on_host, photo_batches(photo_folder))
    halves = photo_batches(photo_folder).as_torch("cuda:0", dtype=torch.bfloat16)
    assert all(torch.equal(x, whole.bfloat16()) for (x, _), (whole, _) in zip(halves, on_device))


def test_copying_ahead_moves_neither_an_error_nor_a_state():
    table = np.arange(6)
    dataset = Dataset.from_tensor_slices([0, 1, 99, 3, 4]).map(lambda i: (table[i], "text"))
    dataset = configured(dataset, chunk_rows=1)  # or work this quick might be left to the consumer
    elements = iter(dataset.as_torch("cuda"))
    assert next(elements)[1] == b"text"
    wait_until(lambda: elements._position.elements._is_ready)
    assert next(elements)[0].item() == 1
    again = resumed(dataset.as_torch("cuda"), elements.state_dict())
    for rest in (pull(elements), pull(again)):
        assert [rest[0], *(x.item() for x, _ in rest[1:])] == ["IndexError", 3, 4]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_that_is_forked_in_mid_pass_can_run_a_pipeline_of_its_own():
    batches = iter(numbered(60).as_torch("cuda"))
    first = [next(batches) for _ in range(20)]
    if not (child := os.fork()):
        del batches, first
        os._exit([int(x[0, 0]) for x, _ in numbered(20)] != list(range(20)))
    assert os.waitpid(child, 0)[1] == 0
    assert [x.unique().item() for x, _ in [*first, *batches]] == list(range(60))
