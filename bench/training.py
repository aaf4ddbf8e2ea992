"""Times bfloat16 ResNet training on a GPU, for the workloads that feed one."""

import os
import statistics
import time
from itertools import islice, repeat

from bench import photos
from bench.measure import confined_to

BATCH, ROUNDS = 256, 3
#: A model, and the cores that the whole process may use with it.
MODELS = {"resnet50": min(6, photos.CORES), "resnet18": photos.CORES}
ALONE = f"loader alone, {photos.CORES} cores"


def trainer(name):
    """A step on a batch of shape [N, 3, H, W]. It waits for nothing, as in a tuned loop."""
    import torch
    import torchvision

    torch.backends.cudnn.benchmark = True
    model = getattr(torchvision.models, name)().to("cuda", memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, fused=True)

    def step(x, labels):
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(x), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return step


def no_step(x, labels):
    pass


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


def training_times(loader_for, rounds=ROUNDS):
    """Each model's seconds a step from the loader, and on a fixed batch, which is the limit.

    `loader_for(cores)` returns a function that starts a pass of batches on the GPU.
    """
    seconds, limits = {}, {}
    for name, cores in MODELS.items():
        with confined_to(sorted(os.sched_getaffinity(0))[:cores]):
            step, batches = trainer(name), loader_for(cores)
            fixed = repeat(next(iter(batches())))
            seconds_a_step(batches(), step, 12)
            pairs = [
                (seconds_a_step(batches(), step), seconds_a_step(fixed, step, 50))
                for _ in range(rounds)
            ]
        key = f"{name}, {cores} cores"
        seconds[key], limits[key] = map(statistics.median, zip(*pairs))
    seconds[ALONE] = statistics.median(seconds_a_step(batches(), no_step) for _ in range(rounds))
    return {"seconds": seconds, "limits": limits}
