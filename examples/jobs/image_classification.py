"""Photos in class folders: `python image_classification.py FOLDER`."""

import sys

import pipeline
from pipeline import image, io


def prepare(file, label):
    return image.resize(io.decode_image(file, channels=3), (180, 180)), label


def augment(photos, labels):
    """Each photo of the batch gets its own draws."""
    return image.random_rotation(image.random_flip_left_right(photos), 36), labels


def load(folder, part="train"):
    train, validation = pipeline.image_folder(folder, skip_invalid=True).split([0.8, 0.2])
    if part == "train":
        return train.global_shuffle().map(prepare).batch(128).map(augment)
    return validation.map(prepare).batch(128)


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
