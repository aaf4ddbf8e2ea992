"""The README's example: class folders, an antialiased random crop, flip, normalise, batch 256."""

import numpy as np

from bench import photos
from bench.workload import Workload
from bench.workloads.imagenet import MEAN, SIDE, STD

BATCH, CLASSES = 256, 10


def prepare(folder, source):
    photos.prepare(folder, source)
    for label in range(CLASSES):
        (folder / str(label)).mkdir()
    for number, path in enumerate(sorted(folder.glob("*.jpg"))):
        path.rename(folder / str(number % CLASSES) / path.name)


workload = Workload("folder", prepare, tolerance=0.15)


@workload.entrant("pipeline")
def ours(folder):
    import pipeline
    from pipeline import image, io

    def augment(jpeg, label):
        x = image.random_resized_crop(io.decode_image(jpeg, channels=3), (SIDE, SIDE))
        if pipeline.random.uniform() < 0.5:
            x = x[:, ::-1]
        return ((x - MEAN) / STD).transpose(2, 0, 1), label

    # A new one remembers nothing about the images.
    return lambda: pipeline.image_folder(folder).global_shuffle(seed=0).map(augment).batch(BATCH)


def _data_loader(folder, *steps, **settings):
    import torch
    from torchvision import datasets, transforms

    items = datasets.ImageFolder(folder, transforms.Compose(steps), **settings)
    loader = torch.utils.data.DataLoader(
        items, BATCH, shuffle=True, num_workers=photos.CORES, persistent_workers=True
    )
    return lambda: loader


@workload.entrant("DataLoader", needs="torchvision")
def with_tensors(folder):
    import torch
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    mean, scale = (torch.from_numpy(v[:, np.newaxis, np.newaxis]) for v in (MEAN, 1 / STD))
    return _data_loader(
        folder,
        v2.RandomResizedCrop(SIDE),
        v2.RandomHorizontalFlip(),
        lambda x: x.contiguous().float().sub_(mean).mul_(scale),
        loader=lambda path: decode_image(path, "RGB"),
    )


@workload.entrant("DataLoader with Pillow", needs="torchvision")
def with_pillow(folder):
    from torchvision import transforms

    return _data_loader(
        folder,
        transforms.RandomResizedCrop(SIDE),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize(MEAN / 255, STD / 255),
    )
