"""What is written for DataLoader gives what its author expects, or an error with the remedy."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from pipeline import Dataset
from tests.helpers import assert_same, run_script
from tests.integration.beside_torch import import_module

v2 = import_module("torchvision.transforms.v2")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader")
ITEMS = [(torch.full((3, 4, 4), float(i)), i) for i in range(4)]


@pytest.mark.parametrize(
    "batched",
    [
        lambda: Dataset.from_indexable(ITEMS).batch(2),
        lambda: Dataset.from_indexable(ITEMS, 2).shuffle(1).batch(2).prefetch(1),
        lambda: Dataset.from_indexable(ITEMS, 1, executor="process").batch(2),
        lambda: Dataset.from_generator(lambda: ITEMS).padded_batch(2),
    ],
)
def test_tensors_stay_tensors_through_batching(batched):
    normalise = v2.Normalize([0.5] * 3, [0.25] * 3)
    found = [x for x, _ in batched().map(lambda x, y: (normalise(x), y)).as_torch()]
    assert torch.equal(torch.cat(found), normalise(torch.stack([x for x, _ in ITEMS])))


@pytest.mark.parametrize("batch", [Dataset.batch, Dataset.padded_batch])
def test_batches_of_tensors_are_stored_as_arrays(batch, tmp_path):
    batches = batch(Dataset.from_indexable(ITEMS), 2).prefetch(1)
    expected, cached = list(batches.as_numpy_iterator()), batches.cache(tmp_path / "cache")
    batches.save(tmp_path)
    for stored in (cached, cached, Dataset.load(tmp_path)):
        assert_same(stored, expected)
    assert type(expected[0][0]) is np.ndarray and "stored elements" in cached.explain()


def test_a_transform_that_would_pass_an_array_through_is_refused():
    arrays, flip = Dataset.from_tensors(np.ones((3, 4, 4), np.float32)), v2.RandomHorizontalFlip(1)
    with pytest.raises(ValueError, match="leaves a NumPy array as it is"):
        list(arrays.map(lambda x: flip(x)))
    assert len(list(arrays.map(v2.Compose([v2.ToImage(), flip])))) == 1


@pytest.mark.parametrize("sides", [(4, 4), (8, 4, 4)])
def test_a_list_of_views_is_batched_as_by_dataloader(sides):
    items = [([torch.full((s, s), i + 10.0 * n) for n, s in enumerate(sides)], i) for i in range(3)]
    views, _ = next(iter(Dataset.from_indexable(items).batch(3).as_torch()))
    expected, _ = next(iter(DataLoader(items, batch_size=3)))
    assert len(views) == len(sides) and all(map(torch.equal, views, expected))


@dataclass
class Boxes:
    corners: torch.Tensor


class Pair(NamedTuple):
    first: torch.Tensor
    second: np.ndarray


def test_every_leaf_reaches_the_device():
    def element(_):
        inner = [torch.ones(2), {"deep": Pair(torch.ones(3), np.ones(4, np.float32))}]
        return {"crops": inner, "boxes": Boxes(torch.ones(1, 4))}

    found = next(iter(Dataset.range(1).map(element).as_torch("meta", dtype="bfloat16")))
    leaves = [found["crops"][0], *found["crops"][1]["deep"], found["boxes"].corners]
    assert {(leaf.device.type, leaf.dtype) for leaf in leaves} == {("meta", torch.bfloat16)}


def test_a_dataframe_keeps_its_ids():
    frame = pd.DataFrame({"user": [2**60 + 1, 2**60 + 3], "price": [0.5, 1.5]})
    with pytest.raises((TypeError, ValueError), match="dict"):
        Dataset.from_tensor_slices(frame)
    assert [row["user"] for row in Dataset.from_tensor_slices(dict(frame))] == list(frame["user"])


def test_torchs_draws_before_a_cache_are_noticed():
    flip = v2.RandomHorizontalFlip()
    for function in (lambda x, y: flip(x) if y > 2 else x, lambda x, _: x + torch.rand(1)):
        with pytest.raises(ValueError, match="draws at random before cache"):
            list(Dataset.from_indexable(ITEMS).map(function).cache())


def test_a_cache_file_follows_a_transform_and_a_model(tmp_path):
    def cached(side, bias):
        layer = torch.nn.Sequential(v2.CenterCrop(side), torch.nn.Linear(side, 1))
        layer[1].weight.data[:], layer[1].bias.data[:] = 1, bias
        rows = Dataset.from_indexable(ITEMS).map(lambda x, _: layer(x).max().item())
        return rows.snapshot(tmp_path)

    for side, bias in [(2, 0), (3, 0), (3, 5)]:
        assert list(cached(side, bias)) == [i * side + bias for i in range(4)]
        assert "stored elements" in cached(side, bias).explain()


class Seeding:
    def __len__(self):
        return 8

    def __getitem__(self, index):
        torch.manual_seed(index)
        return torch.rand(1)


def test_seeding_torch_on_threads_is_refused():
    with pytest.raises(ValueError, match=r"`torch\.manual_seed` on several threads"):
        list(Dataset.from_indexable(Seeding(), num_parallel_calls=4))


class Wrapped(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(self.rows)


class DividedByHand(Wrapped):
    def __iter__(self):
        worker = get_worker_info()
        return iter(self.rows.shard(worker.num_workers, worker.id))


@pytest.mark.parametrize("persistent_workers", [False, True])
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    "wrap", [Dataset.as_torch, lambda rows: Wrapped(rows.as_torch()), DividedByHand]
)
def test_dataloader_workers_give_each_row_once_in_a_new_order(wrap, workers, persistent_workers):
    settings = {"num_workers": workers, "persistent_workers": persistent_workers}
    loader = DataLoader(wrap(Dataset.range(31).global_shuffle()), batch_size=None, **settings)
    first, second = (list(map(int, loader)) for _ in range(2))
    assert first != second and sorted(first) == sorted(second) == list(range(31))


def test_workers_that_would_each_give_every_row_raise():
    with pytest.raises(RuntimeError, match="each DataLoader worker would give every element"):
        list(DataLoader(Wrapped(Dataset.range(3)), batch_size=None, num_workers=2))


def test_openmps_binding_leaves_the_pool_its_cores():
    code, out, err = run_script("""
        import os
        os.environ["OMP_PROC_BIND"] = "true"
        del os.environ["PIPELINE_THREADS"]
        import numpy as np, torch, pipeline
        before = set(os.listdir("/proc/self/task"))
        rows = iter(pipeline.Dataset.range(9999).map(lambda i: np.sin(np.arange(1e5) + i).sum()))
        [next(rows) for _ in range(200)]
        ours = map(int, set(os.listdir("/proc/self/task")) - before)
        print(len(os.sched_getaffinity(0).union(*map(os.sched_getaffinity, ours))))
    """)
    assert (code, err, int(out)) == (0, "", len(os.sched_getaffinity(0)))


def test_leaving_an_epoch_by_exit_prints_nothing():
    assert run_script("""
        import pipeline
        noisy = pipeline.Dataset.range(40).map(lambda x: x + pipeline.random.uniform())
        batches = iter(noisy.batch(2).as_torch())
        next(batches)
        raise SystemExit
    """) == (0, "", "")


@pytest.mark.parametrize("between", [lambda d: d, lambda d: d.batch(2), lambda d: d.shuffle(4, 0)])
def test_writing_to_a_cached_tensor_changes_no_later_epoch(between):
    def pair(x):
        return {"x": torch.from_numpy(x), "list": [torch.zeros(1), torch.zeros(2)]}

    cached = between(Dataset.from_tensor_slices(np.zeros((4, 3))).map(pair)).cache()
    dataset = cached.map(lambda row: {**row, "x": row["x"].add_(1)})
    for _ in range(3):
        for row in dataset:
            assert (row["x"] == 1).all()
            assert not row["list"][1].any()
            row["list"][1] += 5
