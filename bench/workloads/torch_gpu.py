"""`torch_train` with `pin_memory=True`, into bfloat16 ResNet training. Times are for one step."""

from bench import photos
from bench.training import BATCH, ROUNDS, no_step, seconds_a_step, training_times
from bench.workload import Workload
from bench.workloads.folder import CLASSES, prepare
from bench.workloads.torch_train import program

workload = Workload("torch_gpu", prepare, times_itself=True, needs_gpu=True)


def _times(kind, folder, rounds=ROUNDS):
    from torch.utils.data import default_collate
    from torchvision.transforms import v2

    def loader_for(cores, **settings):
        settings |= {"num_workers": cores, "pin_memory": True, "persistent_workers": True}
        loader = program(kind, folder, BATCH, **settings)
        return lambda: ([leaf.cuda(non_blocking=True) for leaf in batch] for batch in loader)

    times, mix = training_times(loader_for, rounds), v2.MixUp(num_classes=CLASSES)
    mixed = loader_for(photos.CORES, collate_fn=lambda rows: mix(*default_collate(rows)))
    seconds_a_step(mixed(), no_step, photos.CORES)
    times["seconds"]["alone, with MixUp's collate_fn"] = seconds_a_step(mixed(), no_step)
    return times


@workload.entrant("pipeline")
def ours(folder):
    from pipeline.torch import DataLoader

    return _times(DataLoader, folder)


@workload.entrant("DataLoader", needs="torchvision")
def theirs(folder):
    from torch.utils.data import DataLoader

    return _times(DataLoader, folder, rounds=1)
