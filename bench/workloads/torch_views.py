"""A contrastive dataset of the user's own: two views of each photo, by v2's transforms."""

from bench import photos
from bench.torch_programs import MEAN, STD, unchanged


def program(DataLoader, folder, **workers):
    import torch
    from PIL import Image
    from torchvision.transforms import v2

    class Views(torch.utils.data.Dataset):
        def __init__(self, paths, transform):
            self.paths, self.transform = paths, transform

        def __len__(self):
            return len(self.paths)

        def __getitem__(self, index):
            image = Image.open(self.paths[index]).convert("RGB")
            return self.transform(image), self.transform(image)

    transform = v2.Compose(
        [
            v2.RandomResizedCrop(224, scale=(0.2, 1.0)),
            v2.RandomHorizontalFlip(),
            v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
            v2.RandomGrayscale(p=0.2),
            v2.RandomApply([v2.GaussianBlur(23, (0.1, 2.0))], p=0.5),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(MEAN, STD),
        ]
    )
    paths = [path for path, _ in photos.loose(folder)]
    return DataLoader(Views(paths[: len(paths) // 4], transform), 32, shuffle=True, **workers)


workload = unchanged("torch_views", program, photos.prepare)
