"""`imagenet` into bfloat16 ResNet training, in batches of 256. Times are for one step."""

from bench import photos
from bench.training import BATCH, training_times
from bench.workload import Workload
from bench.workloads import imagenet

workload = Workload("gpu", photos.prepare, times_itself=True, needs_gpu=True)


@workload.entrant("pipeline")
def ours(folder):
    def batches():  # a new loader remembers nothing about the images
        for x, labels in imagenet.our_dataset(folder, BATCH).as_torch("cuda", dtype="bfloat16"):
            yield x.permute(0, 3, 1, 2), labels

    return training_times(lambda cores: batches)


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
            return len(files)

        def __getitem__(self, index):
            path, label = files[index]
            return augment(decode_jpeg(read_file(path), "RGB")).permute(1, 2, 0), label

    def on_device(loader):
        for x, labels in loader:
            x = ((x.to("cuda", non_blocking=True) - mean) * scale).bfloat16()
            yield x.permute(0, 3, 1, 2), labels.to("cuda", non_blocking=True)

    def loader_for(cores):
        settings = {"num_workers": cores, "pin_memory": True, "persistent_workers": True}
        loader = torch.utils.data.DataLoader(Photos(), BATCH, shuffle=True, **settings)
        return lambda: on_device(loader)

    return training_times(loader_for, rounds=1)
