"""Inception's crops, from a TFDS folder: `python imagenet.py imagenet2012`.

For half precision, end with `.as_jax(dtype="bfloat16")`.
"""

import sys

import numpy as np

import pipeline
from pipeline import image, io

SIZE = 224
MEAN, STD = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])
WHOLE = np.float32([[[0, 0, 1, 1]]])


def centre_crop(jpeg):
    height, width, _ = io.extract_jpeg_shape(jpeg)
    side = int(SIZE / (SIZE + 32) * min(height, width))
    window = ((height - side + 1) // 2, (width - side + 1) // 2, side, side)
    return io.decode_and_crop_jpeg(jpeg, window, channels=3)


def random_crop(jpeg):
    shape = io.extract_jpeg_shape(jpeg)
    start, size, _ = image.sample_distorted_bounding_box(
        shape, WHOLE, aspect_ratio_range=(3 / 4, 4 / 3), area_range=(0.08, 1), max_attempts=10
    )
    if (size[:2] == shape[:2]).all():  # every attempt failed
        return centre_crop(jpeg)
    return io.decode_and_crop_jpeg(jpeg, (start[0], start[1], size[0], size[1]), channels=3)


def normalised(crop):
    return (image.resize(crop, (SIZE, SIZE), "bicubic") - MEAN) / STD


def load(name, split="train", host=(0, 1), batch_size=32):
    jpegs = pipeline.read_tfds(name, split, as_supervised=True, skip_decoding=["image"], shard=host)
    if not split.startswith("train"):
        return jpegs.map(lambda x, y: (normalised(centre_crop(x)), y)).batch(batch_size)
    mixed = jpegs.repeat().shuffle(2000, seed=0)
    photos = mixed.map(lambda x, y: (image.random_flip_left_right(normalised(random_crop(x))), y))
    return photos.batch(batch_size, drop_remainder=True)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
