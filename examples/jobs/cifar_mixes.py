"""CutMix or MixUp, on CIFAR-10's binary files: `python cifar_mixes.py "data_batch_*.bin"`."""

import sys

import numpy as np

import pipeline
from pipeline import Dataset, io, random


def parse(record):
    values = io.decode_raw(record, np.uint8)
    pixels = values[1:].reshape(3, 32, 32).transpose(1, 2, 0)
    return pixels / np.float32(255), pipeline.one_hot(values[0], 10)


def cut_mix(first, second):
    (a, a_label), (b, b_label) = first, second
    half = int(16 * np.sqrt(1 - random.beta(1, 1)))
    y, x = random.integers(32), random.integers(32)
    top, bottom = max(y - half, 0), min(y + half, 32)
    left, right = max(x - half, 0), min(x + half, 32)
    a[top:bottom, left:right] = b[top:bottom, left:right]
    pasted = np.float32((bottom - top) * (right - left) / 32**2)
    return a, (1 - pasted) * a_label + pasted * b_label


def mix_up(first, second):
    (a, a_label), (b, b_label) = first, second
    share = np.float32(random.beta(0.2, 0.2))
    return share * a + (1 - share) * b, share * a_label + (1 - share) * b_label


def load(files, mix="cut"):
    photos = pipeline.FixedLengthRecordDataset(files, 1 + 3 * 32 * 32).map(parse).cache()
    pairs = Dataset.zip(photos.shuffle(50_000), photos.shuffle(50_000))
    return pairs.map(cut_mix if mix == "cut" else mix_up).batch(32)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
