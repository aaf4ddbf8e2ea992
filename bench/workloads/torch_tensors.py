"""A `TensorDataset` of 500,000 rows of 64 floats and a label, shuffled, in batches of 256."""

from bench.torch_programs import no_files, unchanged


def program(DataLoader, folder, **workers):
    import torch

    torch.manual_seed(0)
    rows = torch.utils.data.TensorDataset(torch.randn(500_000, 64), torch.randint(10, (500_000,)))
    return DataLoader(rows, 256, shuffle=True, **workers)


workload = unchanged("torch_tensors", program, no_files, needs="torch", also_without_workers=True)
