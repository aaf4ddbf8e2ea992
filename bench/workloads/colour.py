"""Decode, resize to 224, scale to 0-1, both flips, and four random colour ops; batch 64."""

import numpy as np

from bench import photos
from bench.workload import Workload

SIDE, BATCH = 224, 64

workload = Workload("colour", photos.prepare, tolerance=0.15)


def augmented(image, x):
    """`image` is ours, or TensorFlow's."""
    x = image.resize(x, (SIDE, SIDE)) / 255
    x = image.random_flip_up_down(image.random_flip_left_right(x))
    x = image.random_saturation(image.random_brightness(x, 0.1), 0.8, 1.2)
    return image.random_contrast(image.random_hue(x, 0.05), 0.8, 1.2)


@workload.entrant("pipeline")
def ours(folder):
    import pipeline
    from pipeline import image, io

    features = {"image": io.FixedLenFeature([], bytes), "label": io.FixedLenFeature([], np.int64)}

    def prepare(record):
        example = io.parse_single_example(record, features)
        return augmented(image, io.decode_jpeg(example["image"], 3)), example["label"]

    dataset = pipeline.TFRecordDataset(photos.shards(folder)).map(prepare).batch(BATCH)
    return lambda: dataset


@workload.entrant("tf.data", needs="tensorflow")
def tf_data(folder):
    import tensorflow as tf

    features = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def prepare(record):
        example = tf.io.parse_single_example(record, features)
        return augmented(tf.image, tf.io.decode_jpeg(example["image"], 3)), example["label"]

    records = tf.data.TFRecordDataset(photos.shards(folder))
    prepared = records.map(prepare, num_parallel_calls=tf.data.AUTOTUNE, deterministic=False)
    dataset = prepared.batch(BATCH).prefetch(tf.data.AUTOTUNE)
    return lambda: dataset
