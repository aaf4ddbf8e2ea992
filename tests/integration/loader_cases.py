"""Datasets and samplers as people write them, for comparing our DataLoader with torch's."""

import random
from collections import OrderedDict, namedtuple

import numpy as np
import torch
from torch.utils import data

Pair = namedtuple("Pair", "features label")
SIZE = 23


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(ours, torch.Tensor | np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert (ours == theirs).all()
    elif isinstance(ours, dict):
        assert_same(list(ours.items()), list(theirs.items()))
    elif isinstance(ours, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs):
            assert_same(*pair)
    else:
        assert ours == theirs


def is_native(loader):
    return loader.explain().splitlines()[1].split()[1] == "native"


class Table(data.Dataset):
    def __init__(self, item, size=SIZE):
        self.item, self.scale = item, 2
        self.rows = np.arange(size * 3, dtype=np.float32).reshape(size, 3)
        self.labels = [number % 5 for number in range(size)]
        self.names = [f"näme {number}" for number in range(size)]

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.item(self, index)


def plain(self, i):
    return self.rows[i] * self.scale, self.labels[i]


def nested(self, i):
    numbers = [i / 2, i % 2 == 0, self.rows[i, 0], np.int16(3), np.uint8(i % 9), 7]
    return {"x": torch.from_numpy(self.rows[i]), "name": self.names[i], "numbers": numbers}


def named(self, i):
    return Pair(OrderedDict(x=self.rows[i], text=b"x"), (self.names[i], np.array(i)))


def some_in_python(self, i):
    """Native code leaves integers this large to Python."""
    return self.rows[i], 2**40 * (2**20 if i == 5 else 1) + i


def impure(self, i):
    return torch.tensor(self.rows[i]), int(repr(object()) != "") + i


def ragged(self, i):
    return {"x": self.rows[i, : i % 3 + 1], "n": i, "words": self.names[i].split(), "no": None}


class Batched(Table):
    def __getitems__(self, indices):
        return [(self.rows[i], len(indices)) for i in indices]


class Stream(data.IterableDataset):
    def __iter__(self):
        worker = data.get_worker_info()
        first, step = (worker.id, worker.num_workers) if worker else (0, 1)
        return ((number, random.random() * bool(worker)) for number in range(first, SIZE, step))


def tensors():
    return data.TensorDataset(torch.arange(SIZE * 2.0).view(SIZE, 2), torch.arange(SIZE))


#: Each with whether it must compile.
DATASETS = {
    **{item.__name__: (lambda item=item: Table(item), True) for item in (plain, nested, named)},
    "some_in_python": (lambda: Table(some_in_python), True),
    "text": (lambda: Table(lambda self, i: self.names[i]), True),
    "tensors": (tensors, True),
    "list": (lambda: [(number, f"{number}") for number in range(SIZE)], True),
    "array": (lambda: np.arange(SIZE * 2).reshape(SIZE, 2), True),
    "subset": (lambda: data.Subset(Table(plain, 40), list(range(39, 39 - SIZE, -1))), True),
    "concat": (lambda: Table(plain, 10) + Table(plain, 4) + Table(plain, SIZE - 14), True),
    "stack": (lambda: data.StackDataset(a=tensors(), b=Table(plain)), True),
    "impure": (lambda: Table(impure), False),
    "batched": (lambda: data.Subset(Batched(plain), range(SIZE)), False),
}


class Eager:
    """It draws as soon as `iter` is called, and gives NumPy's integers."""

    def __iter__(self):
        return iter(torch.randperm(SIZE).numpy())


class Uneven:
    """It draws for each batch, in turn with the training loop."""

    def __iter__(self):
        for _ in range(7):
            yield torch.randint(SIZE, (int(torch.randint(1, 6, ())),)).tolist()


class EagerBatches:
    def __iter__(self):
        return iter([part.tolist() for part in torch.randperm(SIZE).split(6)])


class ThenTensors:
    def __iter__(self):
        yield from ([1, 2], [3], [4, 5], [6], [7], [8])
        yield from (list(torch.tensor([9, 10])), [11])


def _own():
    return torch.Generator().manual_seed(3)


SAMPLING = {
    "sequential": lambda: {"batch_size": 4},
    "dropping": lambda: {"batch_size": 5, "shuffle": True, "drop_last": True},
    "generator": lambda: {"batch_size": 7, "shuffle": True, "generator": _own()},
    "unbatched": lambda: {"batch_size": None, "shuffle": True},
    "replacing": lambda: {
        "batch_size": 16,
        "sampler": data.RandomSampler(range(SIZE), True, 100, _own()),
    },
    "weighted": lambda: {"batch_size": 3, "sampler": data.WeightedRandomSampler(range(SIZE), 12)},
    "distributed": lambda: {"batch_size": 2, "sampler": data.DistributedSampler(range(SIZE), 2, 1)},
    "negative": lambda: {"batch_size": 2, "sampler": [-1, 3, -SIZE]},
    "numpy": lambda: {"batch_size": 4, "sampler": Eager()},
    "uneven": lambda: {"batch_sampler": Uneven()},
    "eager": lambda: {"batch_sampler": EagerBatches()},
    "then_tensors": lambda: {"batch_sampler": ThenTensors()},
}
