"""Photos and their masks: `python segmentation.py "images/*.jpg" "trimaps/*.png"`."""

import sys

import numpy as np

from pipeline import Dataset, image, io, random

SIZE = (160, 160)


def read(photo_path, mask_path):
    photo = io.decode_image(io.read_file(photo_path), channels=3)
    mask = io.decode_image(io.read_file(mask_path), raw_indices=True)
    # Any other method would invent classes.
    return image.resize(photo, SIZE) / np.float32(255), image.resize(mask, SIZE, "nearest") - 1


def flip(photo, mask):
    if random.uniform() < 0.5:
        return photo[:, ::-1], mask[:, ::-1]
    return photo, mask


def load(photos, masks):
    pairs = Dataset.zip(*(Dataset.list_files(files, shuffle=False) for files in (photos, masks)))
    # The flip comes after the cache, so that each epoch draws afresh.
    return pairs.map(read).cache().shuffle(1000).map(flip).batch(32)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
