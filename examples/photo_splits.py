"""The input of the training examples: a folder of classes, split for training and testing."""

import argparse

import numpy as np

import pipeline
from pipeline import image, io

MEAN, STD = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])
SIZE = (48, 48)


def for_training(jpeg, label):
    x = image.random_resized_crop(io.decode_image(jpeg, channels=3), SIZE, scale=(0.7, 1))
    return (x * pipeline.random.uniform(0.8, 1.2) - MEAN) / STD, label


def for_testing(jpeg, label):
    return (image.resize(io.decode_image(jpeg, channels=3), SIZE) - MEAN) / STD, label


def splits(folder):
    """Two datasets of (image with its channels last, label), not yet in batches."""
    train, test = pipeline.image_folder(folder).split([0.8, 0.2])
    return train.global_shuffle().map(for_training), test.map(for_testing)


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", help="holds one folder of images for each class")
    parser.add_argument("--epochs", type=int, default=20)
    return parser
