"""A prepared TFDS dataset, augmented: `python cats_and_dogs.py cats_vs_dogs`.

It needs no `num_parallel_calls`, `interleave`, `prefetch` or options: those are done for it.
"""

import sys

import pipeline
from pipeline import image


def augment(example):
    x = image.random_flip_up_down(image.random_flip_left_right(example["image"]))
    x = image.random_saturation(image.random_brightness(x, 0.1), 0.75, 1.5)
    x = image.random_contrast(image.random_hue(x, 0.15), 0.75, 1.5)
    return image.resize(x, (224, 224)) / 255, example["label"]


def load(name):
    examples = pipeline.read_tfds(name, "train", shuffle_files=True)
    return examples.shuffle(1024).map(augment).batch(32)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
