"""Parse, shuffle 256, random resized crop to 224, flip, normalise to float32, batch 64."""

import collections
import math
import random
import tarfile

import numpy as np

from bench import photos
from bench.workload import Workload

MEAN, STD = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])
SIDE, BATCH, SHUFFLE = 224, 64, 256
AREA, ASPECT = (0.08, 1.0), (3 / 4, 4 / 3)

workload = Workload("imagenet", photos.prepare, tolerance=0.15)


def _normalised(x):
    return (x - MEAN) / STD


def our_dataset(folder, batch=BATCH, finish=_normalised, suffix="tfrecord", **reading):
    import pipeline
    from pipeline import image, io

    features = {"image": io.FixedLenFeature([], bytes), "label": io.FixedLenFeature([], np.int64)}

    def prepare(example):
        x = io.decode_image(example["image"], channels=3)
        x = image.random_resized_crop(x, (SIDE, SIDE), antialias=False)  # as the peers do
        if pipeline.random.uniform() < 0.5:
            x = x[:, ::-1]
        return finish(x), example["label"]

    records = pipeline.TFRecordDataset(photos.shards(folder, suffix), **reading)
    parsed = records.map(lambda record: io.parse_single_example(record, features))
    return parsed.shuffle(SHUFFLE).map(prepare).batch(batch)


@workload.entrant("pipeline")
def ours(folder):
    return lambda: our_dataset(folder)  # a new one remembers nothing about the images


@workload.entrant("pipeline, third epoch")
def ours_later(folder):
    dataset = our_dataset(folder)
    for _ in range(2):
        collections.deque(dataset, maxlen=0)
    return lambda: dataset


@workload.entrant("tf.data", needs="tensorflow")
def tf_data(folder, suffix="tfrecord", **reading):
    import tensorflow as tf

    features = {
        "image": tf.io.FixedLenFeature([], tf.string),
        "label": tf.io.FixedLenFeature([], tf.int64),
    }

    def prepare(record):
        example = tf.io.parse_single_example(record, features)
        begin, size, _ = tf.image.sample_distorted_bounding_box(
            tf.io.extract_jpeg_shape(example["image"]),
            tf.zeros([0, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=ASPECT,
            area_range=AREA,
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        window = tf.concat([begin[:2], size[:2]], 0)
        x = tf.image.resize(tf.io.decode_and_crop_jpeg(example["image"], window, 3), (SIDE, SIDE))
        return (tf.image.random_flip_left_right(x) - MEAN) * (1 / STD), example["label"]

    dataset = (
        tf.data.TFRecordDataset(photos.shards(folder, suffix), **reading)
        .shuffle(SHUFFLE)
        .map(prepare, num_parallel_calls=tf.data.AUTOTUNE, deterministic=False)
        .batch(BATCH)
        .prefetch(tf.data.AUTOTUNE)
    )
    return lambda: dataset


@workload.entrant("DALI", needs="nvidia.dali")
def dali(folder):
    from nvidia.dali import fn, pipeline_def, tfrecord, types

    @pipeline_def(batch_size=BATCH, num_threads=photos.CORES, device_id=None)
    def graph():
        example = fn.readers.tfrecord(
            path=photos.shards(folder),
            index_path=photos.shards(folder, "index"),
            features={
                "image": tfrecord.FixedLenFeature((), tfrecord.string, ""),
                "label": tfrecord.FixedLenFeature([], tfrecord.int64, -1),
            },
            random_shuffle=True,
            initial_fill=SHUFFLE,
        )
        x = fn.decoders.image_random_crop(
            example["image"], random_area=AREA, random_aspect_ratio=ASPECT, num_attempts=10
        )
        x = fn.resize(x, size=(SIDE, SIDE), interp_type=types.INTERP_LINEAR, antialias=False)
        x = fn.crop_mirror_normalize(
            x,
            mean=MEAN.tolist(),
            std=STD.tolist(),
            mirror=fn.random.coin_flip(),
            output_layout="HWC",
        )
        return x, example["label"]

    running = graph()
    running.build()
    steps = len(photos.loose(folder)) // BATCH

    def one_pass():
        for _ in range(steps):
            images, labels = running.run()
            yield np.asarray(images.as_tensor()), labels

    return one_pass


@workload.entrant("mlx-data", needs="mlx.data")
def mlx_data(folder):
    import mlx.data

    files = [{"image": path.encode(), "label": label} for path, label in photos.loose(folder)]
    mean, scale = np.tile(MEAN, (SIDE, 1)), np.tile(1 / STD, (SIDE, 1))

    def normalise(x):
        x = np.subtract(x, mean, dtype=np.float32)
        return np.multiply(x, scale, out=x)

    def one_pass():
        stream = (
            mlx.data.buffer_from_vector(files)
            .shuffle()
            .to_stream()
            .load_image("image")
            .image_random_area_crop("image", AREA, ASPECT)
            .image_resize("image", SIDE, SIDE)
            .image_random_h_flip("image", 0.5)
            .batch(BATCH)
            .key_transform("image", normalise)
            .prefetch(photos.CORES, photos.CORES)
        )
        return ((batch["image"], batch["label"]) for batch in stream)

    return one_pass


def _crop_box(height, width):
    for _ in range(10):
        area = height * width * random.uniform(*AREA)
        aspect = math.exp(random.uniform(*map(math.log, ASPECT)))
        w, h = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if 0 < w <= width and 0 < h <= height:
            top, left = random.randint(0, height - h), random.randint(0, width - w)
            return slice(top, top + h), slice(left, left + w)
    return slice(None), slice(None)


def augmented_with_opencv(x):
    import cv2

    cv2.setNumThreads(0)
    x = cv2.resize(x[_crop_box(*x.shape[:2])], (SIDE, SIDE), interpolation=cv2.INTER_LINEAR)
    return cv2.flip(x, 1) if random.random() < 0.5 else x


def _load_with_opencv(item):
    import cv2

    x = cv2.imread(item[0], cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    return augmented_with_opencv(x), item[1]


def _collate_and_normalise(items):
    mean, scale = np.tile(MEAN, (SIDE, 1)), np.tile(1 / STD, (SIDE, 1))
    batch = np.empty((len(items), SIDE, SIDE, 3), np.float32)
    for row, (x, _) in zip(batch, items):
        np.multiply(np.subtract(x, mean, out=row), scale, out=row)
    return batch, np.array([label for _, label in items])


@workload.entrant("SPDL with OpenCV", needs="spdl")
def spdl(folder):
    from spdl.pipeline import PipelineBuilder

    files = photos.loose(folder)

    def load_batch(items):
        return _collate_and_normalise([_load_with_opencv(item) for item in items])

    def one_pass():
        running = (
            PipelineBuilder()
            .add_source(random.sample(files, len(files)))
            .aggregate(BATCH)
            .pipe(load_batch, concurrency=photos.CORES)
            .add_sink(2)
            .build(num_threads=photos.CORES)
        )
        with running.auto_stop():
            yield from running

    return one_pass


@workload.entrant("Grain with OpenCV", needs="grain")
def grain(folder):
    import grain

    batches = grain.MapDataset.source(photos.loose(folder)).shuffle(seed=0).map(_load_with_opencv)
    options = grain.ReadOptions(num_threads=photos.CORES, prefetch_buffer_size=photos.CORES)
    dataset = batches.batch(BATCH, batch_fn=_collate_and_normalise).to_iter_dataset(options)
    return lambda: dataset


def _in_data_loader(folder, load):
    import torch

    files = photos.loose(folder)

    class Photos(torch.utils.data.Dataset):
        def __len__(self):
            return len(files)

        def __getitem__(self, index):
            path, label = files[index]
            return load(path), label

    loader = torch.utils.data.DataLoader(
        Photos(), BATCH, shuffle=True, num_workers=photos.CORES, persistent_workers=True
    )
    return lambda: loader


@workload.entrant("DataLoader", needs="torchvision")
def data_loader(folder):
    import torch
    from torchvision.io import decode_jpeg, read_file
    from torchvision.transforms import v2

    augment = v2.Compose([v2.RandomResizedCrop(SIDE, antialias=False), v2.RandomHorizontalFlip()])
    mean, scale = (torch.from_numpy(np.tile(v, (SIDE, 1))) for v in (MEAN, 1 / STD))

    def load(path):
        x = augment(decode_jpeg(read_file(path), "RGB")).permute(1, 2, 0)
        return x.contiguous().float().sub_(mean).mul_(scale)

    return _in_data_loader(folder, load)


@workload.entrant("DataLoader with Albumentations", needs="albumentations")
def albumentations(folder):
    import albumentations as A
    import cv2

    normalise = A.Normalize(MEAN.tolist(), STD.tolist(), max_pixel_value=1)
    augment = A.Compose([A.RandomResizedCrop((SIDE, SIDE)), A.HorizontalFlip(), normalise])
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    cv2.setNumThreads(0)
    return _in_data_loader(folder, lambda path: augment(image=cv2.imread(path, flags))["image"])


@workload.entrant("TurboLoader", needs="turboloader")
def turbo_loader(folder):
    import turboloader

    files = photos.loose(folder)
    labels = np.array([label for _, label in files])
    with tarfile.open(folder / "photos.tar", "w") as archive:
        for row, (path, _) in enumerate(files):
            archive.add(path, f"{row:07}.jpg")
    loader = turboloader.DataLoader(
        str(folder / "photos.tar"),
        batch_size=BATCH,
        num_workers=photos.CORES,
        shuffle=True,
        image_size=SIDE,
        output_format="numpy",
        transform=turboloader.ImageNetNormalize(),
        train_aug=True,
        antialias=False,
    )
    return lambda: ((images, labels[about["indices"]]) for images, about in loader)
