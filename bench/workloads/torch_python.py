"""A `__getitem__` of which nothing compiles: it inflates and unpickles a record."""

import pickle
import zlib

import numpy as np

from bench.torch_programs import no_files, unchanged


def program(DataLoader, folder, **workers):
    import torch

    class Records(torch.utils.data.Dataset):
        def __init__(self):
            rows = np.random.default_rng(0).integers(0, 1000, (40_000, 256))
            self.records = [zlib.compress(pickle.dumps(row.tolist()), 1) for row in rows]

        def __len__(self):
            return len(self.records)

        def __getitem__(self, index):
            return torch.tensor(pickle.loads(zlib.decompress(self.records[index])))

    return DataLoader(Records(), 256, shuffle=True, **workers)


workload = unchanged("torch_python", program, no_files, needs="torch")
