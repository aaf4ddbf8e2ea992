"""The user's own dataset, of 50,000 small images in an array, with CIFAR's usual transforms."""

import numpy as np

from bench.torch_programs import MEAN, STD, no_files, unchanged


def program(DataLoader, folder, **workers):
    import torch
    from PIL import Image
    from torchvision import transforms

    class Cifar(torch.utils.data.Dataset):
        def __init__(self, transform):
            random = np.random.default_rng(0)
            self.data = random.integers(0, 256, (50_000, 32, 32, 3), np.uint8)
            self.targets, self.transform = random.integers(0, 10, 50_000).tolist(), transform

        def __len__(self):
            return len(self.data)

        def __getitem__(self, index):
            return self.transform(Image.fromarray(self.data[index])), self.targets[index]

    transform = transforms.Compose(
        [
            transforms.RandomCrop(32, padding=4),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(MEAN, STD),
        ]
    )
    return DataLoader(Cifar(transform), 256, shuffle=True, **workers)


workload = unchanged("torch_cifar", program, no_files)
