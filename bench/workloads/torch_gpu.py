"""`torch_train` with `pin_memory=True`, into bfloat16 ResNet training. Times are for one step."""

from bench.training import BATCH, training_times
from bench.workload import Workload
from bench.workloads.folder import prepare
from bench.workloads.torch_train import program

workload = Workload("torch_gpu", prepare, times_itself=True, needs_gpu=True)


def _times(kind, folder, **rounds):
    def loader_for(cores):
        settings = {"num_workers": cores, "pin_memory": True, "persistent_workers": True}
        loader = program(kind, folder, BATCH, **settings)
        return lambda: ([leaf.cuda(non_blocking=True) for leaf in batch] for batch in loader)

    return training_times(loader_for, **rounds)


@workload.entrant("pipeline")
def ours(folder):
    from pipeline.torch import DataLoader

    return _times(DataLoader, folder)


@workload.entrant("DataLoader", needs="torchvision")
def theirs(folder):
    from torch.utils.data import DataLoader

    return _times(DataLoader, folder, rounds=1)
