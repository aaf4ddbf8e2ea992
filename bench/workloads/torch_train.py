"""ImageNet's usual training program, unchanged."""

from bench.torch_programs import MEAN, STD, unchanged
from bench.workloads.folder import prepare


def program(DataLoader, folder, batch=64, **settings):
    from torchvision import datasets, transforms

    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(224),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )
    return DataLoader(datasets.ImageFolder(folder, transform), batch, shuffle=True, **settings)


workload = unchanged("torch_train", program, prepare)
