"""50,000 small images in memory: shuffle, pad by 4, crop, flip, normalise, and batch by 256."""

import random
from functools import partial

import numpy as np

from bench.photos import CORES
from bench.workload import Workload

BATCH, COUNT, SIDE, PAD = 256, 50_000, 32, 4
MEAN, STD = np.float32([125.3, 123.0, 113.9]), np.float32([63.0, 62.1, 66.7])

workload = Workload("cifar", lambda folder, photos: None)


def images_and_labels():
    generator = np.random.default_rng(0)
    return generator.integers(0, 256, (COUNT, SIDE, SIDE, 3), np.uint8), np.arange(COUNT) % 10


@workload.entrant("pipeline")
def ours(folder):
    import pipeline

    def augment(x, label):
        x = np.pad(x, ((PAD, PAD), (PAD, PAD), (0, 0)))
        top, left = pipeline.random.integers(0, 2 * PAD + 1, size=2)
        x = x[top : top + SIDE, left : left + SIDE]
        if pipeline.random.uniform() < 0.5:
            x = x[:, ::-1]
        return (x - MEAN) / STD, label

    source = pipeline.Dataset.from_tensor_slices(images_and_labels())
    dataset = source.shuffle(COUNT).map(augment).batch(BATCH)
    return lambda: dataset


@workload.entrant("pipeline, respelled")
def ours_respelled(folder):
    import pipeline

    def shift(image, label):
        canvas = np.zeros((SIDE + 2 * PAD, SIDE + 2 * PAD, 3), np.uint8)
        canvas[PAD:-PAD, PAD:-PAD] = image
        top, left = (int(pipeline.random.uniform(0, 2 * PAD + 1)) for _ in range(2))
        return canvas[top:, left:][:SIDE, :SIDE], label

    def normalise(image, label):
        x = image.astype(np.float32)
        x -= MEAN
        x /= STD
        return pipeline.image.random_flip_left_right(x), label

    source = pipeline.Dataset.from_tensor_slices(images_and_labels())
    dataset = source.global_shuffle().map(shift).map(normalise).batch(BATCH)
    return lambda: dataset


@workload.entrant("tf.data", needs="tensorflow")
def tf_data(folder):
    import tensorflow as tf

    def crop_and_flip(x, label):
        x = tf.image.random_crop(tf.pad(x, [[PAD, PAD], [PAD, PAD], [0, 0]]), (SIDE, SIDE, 3))
        return tf.image.random_flip_left_right(x), label

    mean, scale = np.tile(MEAN, (SIDE, SIDE, 1)), np.tile(1 / STD, (SIDE, SIDE, 1))
    auto = tf.data.AUTOTUNE
    rows = tf.data.Dataset.from_tensor_slices(images_and_labels()).shuffle(COUNT)
    batches = rows.map(crop_and_flip, auto).batch(BATCH)
    dataset = batches.map(lambda x, y: ((tf.cast(x, tf.float32) - mean) * scale, y), auto)
    return lambda: dataset.prefetch(auto)


@workload.entrant("DALI", needs="nvidia.dali")
def dali(folder):
    from nvidia.dali import fn, pipeline_def, types

    images, labels = images_and_labels()

    def shuffled():
        order = np.random.permutation(COUNT)
        for start in range(0, COUNT, BATCH):
            yield images[order[start : start + BATCH]], labels[order[start : start + BATCH]]

    @pipeline_def(batch_size=BATCH, num_threads=CORES, device_id=None)
    def graph():
        x, label = fn.external_source(shuffled, num_outputs=2, cycle="quiet", layout=["HWC", ""])
        corner = fn.random.uniform(values=list(range(-PAD, PAD + 1)), shape=2)
        x = fn.slice(
            x,
            start=fn.cast(corner, dtype=types.INT32),
            shape=[SIDE, SIDE],
            axes=[0, 1],
            out_of_bounds_policy="pad",
        )
        x = fn.crop_mirror_normalize(
            x,
            mean=MEAN.tolist(),
            std=STD.tolist(),
            mirror=fn.random.coin_flip(),
            output_layout="HWC",
        )
        return x, label

    running = graph()
    running.build()

    def one_pass():
        for _ in range(0, COUNT, BATCH):
            x, label = running.run()
            yield np.asarray(x.as_tensor()), label

    return one_pass


def _normalise(batch):
    x = np.subtract(batch, np.tile(MEAN, (SIDE, SIDE, 1)), dtype=np.float32)
    return np.multiply(x, np.tile(1 / STD, (SIDE, SIDE, 1)), out=x)


@workload.entrant("mlx-data", needs="mlx.data")
def mlx_data(folder):
    import mlx.data

    rows = [{"image": x, "label": y} for x, y in zip(*images_and_labels())]
    buffer = mlx.data.buffer_from_vector(rows)

    def one_pass():
        stream = (
            buffer.shuffle()
            .to_stream()
            .pad("image", 0, PAD, PAD, 0.0)
            .pad("image", 1, PAD, PAD, 0.0)
            .image_random_crop("image", SIDE, SIDE)
            .image_random_h_flip("image", 0.5)
            .batch(BATCH)
            .key_transform("image", _normalise)
            .prefetch(CORES, CORES)
        )
        return ((batch["image"], batch["label"]) for batch in stream)

    return one_pass


def _load_batch(images, labels, indices):
    padded = np.pad(images[indices], ((0, 0), (PAD, PAD), (PAD, PAD), (0, 0)))
    batch = np.empty((len(indices), SIDE, SIDE, 3), np.uint8)
    for row, x in zip(batch, padded):
        top, left = random.randint(0, 2 * PAD), random.randint(0, 2 * PAD)
        x = x[top : top + SIDE, left : left + SIDE]
        row[...] = x[:, ::-1] if random.random() < 0.5 else x
    return _normalise(batch), labels[indices]


@workload.entrant("Grain", needs="grain")
def grain(folder):
    import grain

    load = partial(_load_batch, *images_and_labels())
    batches = grain.MapDataset.range(COUNT).shuffle(seed=0).batch(BATCH).map(load)
    dataset = batches.to_iter_dataset(grain.ReadOptions(num_threads=CORES, prefetch_buffer_size=4))
    return lambda: dataset


@workload.entrant("DataLoader", needs="torch")
def data_loader(folder):
    import torch
    from torch.utils.data import DataLoader

    load = partial(_load_batch, *images_and_labels())

    def collate(indices):
        return tuple(map(torch.from_numpy, load(indices)))

    loader = DataLoader(
        range(COUNT), BATCH, True, collate_fn=collate, num_workers=CORES, persistent_workers=True
    )
    return lambda: loader
