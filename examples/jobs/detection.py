"""Photos with any number of boxes, in Pascal VOC's layout: `python detection.py FOLDER`."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from pipeline import Dataset, image, io, random

CORNERS = ("xmin", "ymin", "xmax", "ymax")
LONGEST, STRIDE, MOST_BOXES = 1333, 128, 32


def annotations(folder):
    paths, boxes, names = [], [], []
    for file in sorted(Path(folder, "Annotations").glob("*.xml")):
        objects = ElementTree.parse(file).findall("object")
        paths.append(Path(folder, "JPEGImages", f"{file.stem}.jpg"))
        corners = [[o.findtext(f"bndbox/{c}") for c in CORNERS] for o in objects]
        boxes.append(np.float32(corners).reshape(-1, 4))
        names.append([o.findtext("name") for o in objects])
    known = sorted({name for listed in names for name in listed})
    return paths, boxes, [np.int64(list(map(known.index, listed))) for listed in names]


def prepare(path, boxes, classes):
    photo = io.decode_image(io.read_file(path), channels=3)
    height, width = photo.shape[:2]
    if random.uniform() < 0.5:
        photo = photo[:, ::-1]
        boxes[:, [0, 2]] = width - boxes[:, [2, 0]]
    scale = min(random.uniform(640, 1024) / min(height, width), LONGEST / max(height, width))
    # Sizes are cut to whole pixels, so boxes follow them and not `scale`.
    boxes = boxes / np.float32([width, height, width, height])
    height, width = int(height * scale), int(width * scale)
    boxes = boxes * np.float32([width, height, width, height])
    room = -(-height // STRIDE) * STRIDE, -(-width // STRIDE) * STRIDE
    photo = image.pad_to_bounding_box(image.resize(photo, (height, width)), 0, 0, *room)
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return photo, boxes[has_area][:MOST_BOXES], classes[has_area][:MOST_BOXES]


def with_targets(photos, boxes, classes):
    """The class of the box that overlaps each square anchor most, or -1. It needs no loop."""
    ys, xs = np.meshgrid(
        np.arange(0, photos.shape[1], 64), np.arange(0, photos.shape[2], 64), indexing="ij"
    )
    starts = np.stack([xs, ys], axis=-1).reshape(1, -1, 1, 2)
    low, high = boxes[:, None, :, :2], boxes[:, None, :, 2:]
    shared = (np.minimum(starts + 128, high) - np.maximum(starts, low)).clip(0).prod(axis=-1)
    overlap = shared / (128**2 + (high - low).prod(axis=-1) - shared)
    best = np.take_along_axis(classes, overlap.argmax(axis=-1), axis=1)
    return photos, boxes, classes, np.where(overlap.max(axis=-1) > 0.3, best, -1)


def load(folder):
    examples = Dataset.from_tensor_slices(annotations(folder)).global_shuffle().map(prepare)
    # Before the batch, a bad photo costs only itself.
    batches = examples.ignore_errors().padded_batch(
        2, ([None, None, 3], [MOST_BOXES, 4], [MOST_BOXES]), padding_values=(0, 1e-8, -1)
    )
    return batches.map(with_targets)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
