"""ImageNet's usual evaluation program, unchanged."""

from bench.torch_programs import MEAN, STD, unchanged
from bench.workloads.folder import prepare


def program(DataLoader, folder, **workers):
    from torchvision import datasets, transforms

    transform = transforms.Compose(
        [
            transforms.Resize(256, transforms.InterpolationMode.BICUBIC),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )
    return DataLoader(datasets.ImageFolder(folder, transform), 64, **workers)


workload = unchanged("torch_eval", program, prepare)
