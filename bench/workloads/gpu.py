"""`imagenet` into bfloat16 ResNet training, in batches of 256. Times are for one step."""

import os
import statistics
import time
from contextlib import contextmanager, suppress
from itertools import islice, repeat

from bench import photos
from bench.workload import Workload
from bench.workloads import imagenet

BATCH, ROUNDS = 256, 3
#: A model, and the cores that the whole process may use with it.
MODELS = {"resnet50": min(6, photos.CORES), "resnet18": photos.CORES}

workload = Workload("gpu", photos.prepare, times_itself=True, needs_gpu=True)


@contextmanager
def confined_to(count):
    def bind(cores):
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    every = os.sched_getaffinity(0)
    bind(sorted(every)[:count])
    try:
        yield
    finally:
        bind(every)


def trainer(name):
    """A step on a batch with its channels last. It waits for nothing, as in a tuned loop."""
    import torch
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = getattr(torchvision.models, name)().to("cuda", memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, fused=True)

    def step(x, labels):
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(x.permute(0, 3, 1, 2)), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def seconds_a_step(batches, step, most=None):
    """Over one pass, from its first batch on: a real epoch is a hundred times as long."""
    import torch

    start, steps = None, 0
    for x, labels in islice(batches, most):
        if start is None:
            torch.cuda.synchronize()
            start = time.perf_counter()
        step(x, labels)
        steps += 1
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


def _median(measure):
    return statistics.median(measure() for _ in range(ROUNDS))


@workload.entrant("pipeline")
def ours(folder):
    def loader():  # a new one remembers nothing about the images
        return imagenet.our_dataset(folder, BATCH).as_torch("cuda", dtype="bfloat16")

    seconds, limits = {}, {}
    for name, cores in MODELS.items():
        with confined_to(cores):
            step, fixed = trainer(name), repeat(next(iter(loader())))
            seconds_a_step(loader(), step, 12)
            pairs = [
                (seconds_a_step(loader(), step), seconds_a_step(fixed, step, 50))
                for _ in range(ROUNDS)
            ]
        key = f"{name}, {cores} cores"
        seconds[key], limits[key] = map(statistics.median, zip(*pairs))

    key = f"loader alone, {photos.CORES} cores"
    seconds[key] = _median(lambda: _loading(loader()))
    with confined_to(1):
        limits[key] = _median(lambda: _loading(loader(), 8)) / photos.CORES
    return {"seconds": seconds, "limits": limits}


def _loading(batches, most=None):
    """With no step to overlap, the first batch's time counts too."""
    import torch

    start, steps = time.perf_counter(), sum(1 for _ in islice(batches, most))
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps


@workload.entrant("DataLoader", needs="torchvision")
def data_loader(folder):
    """It sends bytes, and leaves normalising to the GPU, which is its fastest way."""
    import torch
    from torchvision.io import decode_jpeg, read_file
    from torchvision.transforms import v2

    files = photos.loose(folder)
    crop = v2.RandomResizedCrop(imagenet.SIDE, antialias=False)
    augment = v2.Compose([crop, v2.RandomHorizontalFlip()])
    mean, scale = (torch.from_numpy(v).cuda() for v in (imagenet.MEAN, 1 / imagenet.STD))

    class Photos(torch.utils.data.Dataset):
        def __len__(self):
            return 2 * len(files)

        def __getitem__(self, index):
            path, label = files[index % len(files)]
            return augment(decode_jpeg(read_file(path), "RGB")).permute(1, 2, 0), label

    def on_device(loader):
        for x, labels in loader:
            x = x.to("cuda", non_blocking=True)
            yield ((x - mean) * scale).bfloat16(), labels.to("cuda", non_blocking=True)

    def loader(workers):
        settings = {"num_workers": workers, "pin_memory": True, "persistent_workers": True}
        made = torch.utils.data.DataLoader(Photos(), BATCH, shuffle=True, **settings)
        iter(made)  # which starts the workers
        return made

    seconds = {}
    for name, cores in MODELS.items():
        with confined_to(cores):
            step, made = trainer(name), loader(cores)
            seconds_a_step(on_device(made), step, 12)
            seconds[f"{name}, {cores} cores"] = seconds_a_step(on_device(made), step)
    seconds[f"loader alone, {photos.CORES} cores"] = _loading(on_device(made))
    return {"seconds": seconds}
