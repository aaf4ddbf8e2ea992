"""timm's training transform, with RandAugment, bicubic resizing and erasing, unchanged."""

from bench.torch_programs import unchanged
from bench.workloads.folder import prepare


def program(DataLoader, folder, **workers):
    from timm.data import create_transform
    from torchvision import datasets

    transform = create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
    return DataLoader(datasets.ImageFolder(folder, transform), 64, shuffle=True, **workers)


workload = unchanged("torch_timm", program, prepare, needs="timm")
