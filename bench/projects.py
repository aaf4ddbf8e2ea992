"""Ten datasets in the styles of real projects, with torch's DataLoader and with ours.

`python -m bench.projects [PHOTOS]` says what compiled, and compares the CPU time of a second epoch,
without workers. It fails if the batches differ. Of random ones, it compares only the types.
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.utils import data
from torchvision import transforms, tv_tensors
from torchvision.transforms import v2

from bench import photos
from bench.torch_programs import MEAN, STD
from pipeline.torch import DataLoader

PHOTOS, ROWS = 64, 8192
RANDOM = np.random.default_rng(0)
TO_FLOATS = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]


class Project(data.Dataset):
    size, is_random, options = PHOTOS, False, {"batch_size": 16}

    def __init__(self, folder):
        self.folder, self.paths = folder, sorted(folder.glob("*.jpg"))

    def __len__(self):
        return self.size


class CsvClassification(Project):
    def __init__(self, folder):
        self.root = str(folder)
        self.frame = pd.DataFrame({"id": range(PHOTOS), "breed": ["cat", "dog"] * (PHOTOS // 2)})
        self.frame["file"] = self.frame.id.astype(str) + ".jpg"
        self.classes = {"cat": 0, "dog": 1}
        steps = [transforms.Resize(256), transforms.CenterCrop(224), transforms.ToTensor()]
        self.transform = transforms.Compose([*steps, transforms.Normalize(MEAN, STD)])

    def __getitem__(self, index):
        row = self.frame.iloc[index]
        image = Image.open(os.path.join(self.root, row["file"])).convert("RGB")
        return self.transform(image), self.classes[row["breed"]]


class OpenCvClassification(Project):
    def __getitem__(self, index):
        image = cv2.cvtColor(cv2.imread(str(self.paths[index])), cv2.COLOR_BGR2RGB)
        image = cv2.resize(image, (224, 224)).astype(np.float32) / 255
        return {"image": torch.from_numpy(image.transpose(2, 0, 1)), "id": self.paths[index].stem}


class Segmentation(Project):
    is_random = True
    transform = v2.Compose([v2.RandomResizedCrop(256), v2.RandomHorizontalFlip(), *TO_FLOATS])

    def __getitem__(self, index):
        image = Image.open(self.paths[index]).convert("RGB")
        mask = tv_tensors.Mask(Image.open(self.paths[index].with_suffix(".png")))
        image, mask = self.transform(image, mask)
        return image, mask.squeeze(0).long()


class Detection(Project):
    options = {"batch_size": 4, "collate_fn": lambda batch: tuple(zip(*batch))}  # noqa: RUF012
    transform = v2.Compose([v2.Resize((320, 320)), *TO_FLOATS])

    def __init__(self, folder):
        super().__init__(folder)
        self.boxes = [np.float32([[1, 2, 30, 40]] * (n % 5 + 1)) + n for n in range(PHOTOS)]

    def __getitem__(self, index):
        image = Image.open(self.paths[index]).convert("RGB")
        size = image.height, image.width
        boxes = tv_tensors.BoundingBoxes(self.boxes[index], format="XYXY", canvas_size=size)
        labels = torch.ones(len(self.boxes[index]), dtype=torch.int64)
        return self.transform(image, {"boxes": boxes, "labels": labels})


class Contrastive(Project):
    is_random = True
    transform = transforms.Compose(
        [
            transforms.RandomResizedCrop(96),
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
            transforms.RandomGrayscale(0.2),
            transforms.ToTensor(),
        ]
    )

    def __getitem__(self, index):
        with open(self.paths[index], "rb") as file:
            image = Image.open(file).convert("RGB")
        return [self.transform(image) for _ in range(2)]


class SuperResolution(Project):
    is_random = True

    def __getitem__(self, index):
        image = Image.open(self.paths[index]).convert("RGB")
        x, y = random.randint(0, image.width - 48), random.randint(0, image.height - 48)
        sharp = image.crop((x, y, x + 48, y + 48))
        blurred = sharp.resize((12, 12), Image.BICUBIC)
        return transforms.functional.to_tensor(blurred), transforms.functional.to_tensor(sharp)


class InMemory(Project):
    size, options = ROWS, {"batch_size": 128}


class LanguageModel(InMemory):
    tokens = RANDOM.integers(0, 50_000, ROWS * 256 + 1).astype(np.uint16)

    def __getitem__(self, index):
        chunk = torch.from_numpy(self.tokens[index * 256 : index * 256 + 257].astype(np.int64))
        return {"input_ids": chunk[:-1], "labels": chunk[1:]}


class JsonText(InMemory):
    def __init__(self, folder):
        self.lines = [json.dumps({"text": "a fine film " * 9, "label": n % 2}) for n in range(ROWS)]
        self.vocabulary = {"fine": 1, "film": 2}

    def __getitem__(self, index):
        record = json.loads(self.lines[index])
        ids = [self.vocabulary.get(word, 0) for word in record["text"].split()]
        return torch.tensor(ids), record["label"]


class Tabular(InMemory):
    size, frame = 2048, pd.DataFrame(RANDOM.random((2048, 20)))

    def __getitem__(self, index):
        features = self.frame.iloc[index, :-1].values.astype(np.float32)
        return torch.tensor(features), torch.tensor(self.frame.iloc[index, -1])


class Forecasting(InMemory):
    series = torch.from_numpy(RANDOM.random((ROWS + 120, 7), np.float32))

    def __getitem__(self, index):
        past, future = self.series[index : index + 96], self.series[index + 96 : index + 120]
        return past - past[-1], future - past[-1]


PROJECTS = (
    *(CsvClassification, OpenCvClassification, Segmentation, Detection, Contrastive),
    *(SuperResolution, LanguageModel, JsonText, Tabular, Forecasting),
)


def _difference(ours, theirs):
    """The largest, between batches that must have the same structure, shapes and types."""
    assert type(ours) is type(theirs)
    if isinstance(ours, torch.Tensor):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        return float((ours.double() - theirs.double()).abs().max())
    if isinstance(ours, dict):
        return _difference(list(ours.items()), list(theirs.items()))
    if isinstance(ours, list | tuple):
        return max(_difference(*pair) for pair in zip(ours, theirs, strict=True))
    return float(ours != theirs)


def _seconds(loader):
    start = time.process_time()
    for _ in loader:
        pass
    return time.process_time() - start


def compare(dataset):
    ours, theirs = (kind(dataset, **dataset.options) for kind in (DataLoader, data.DataLoader))
    difference = max(_difference(*pair) for pair in zip(ours, theirs, strict=True))
    assert dataset.is_random or difference < 1e-4, difference
    ratio = _seconds(theirs) / _seconds(ours)
    how = ours.explain().splitlines()[1].split(maxsplit=1)[1]
    shown = "random" if dataset.is_random else f"{difference:.0e}"
    print(f"{type(dataset).__name__:22}{ratio:7.2f}x  difference {shown:7} {how}", flush=True)


def write_files(folder, source):
    jpegs = photos.read(source)
    for number in range(PHOTOS):
        (path := folder / f"{number}.jpg").write_bytes(jpegs[number % len(jpegs)])
        with Image.open(path) as image:
            Image.fromarray(np.asarray(image.convert("L")) // 128).save(path.with_suffix(".png"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), sys.argv[1] if len(sys.argv) > 1 else None)
        for project in PROJECTS:
            compare(project(Path(name)))
