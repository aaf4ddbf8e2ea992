"""torchvision's Pillow transforms on loose JPEGs, shuffled, in batches of 64."""

from bench import photos
from bench.workload import Workload
from bench.workloads.imagenet import BATCH, MEAN, SIDE, STD

workload = Workload("python_cpu", photos.prepare, tolerance=0.15, has_workers=True)


def _photos(folder):
    """A PyTorch dataset, as people have them."""
    from PIL import Image
    from torchvision import transforms

    files = photos.loose(folder)
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(SIDE),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN / 255, STD / 255),
        ]
    )

    class Photos:
        def __len__(self):
            return len(files)

        def __getitem__(self, index):
            path, label = files[index]
            return transform(Image.open(path).convert("RGB")), label

    return Photos()


@workload.entrant("pipeline", needs="torchvision")
def ours(folder):
    from pipeline import Dataset

    items = Dataset.from_indexable(_photos(folder), executor="process")
    loader = items.global_shuffle().batch(BATCH).as_torch()
    return lambda: loader


@workload.entrant("DataLoader", needs="torchvision")
def data_loader(folder):
    import torch

    loader = torch.utils.data.DataLoader(
        _photos(folder), BATCH, shuffle=True, num_workers=photos.CORES, persistent_workers=True
    )
    return lambda: loader
