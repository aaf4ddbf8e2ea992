"""The README's pipeline, at a size for tests."""

import numpy as np

import pipeline
from pipeline import image, io

MEAN, STD = np.float32([123.7, 116.3, 103.5]), np.float32([58.4, 57.1, 57.4])


def prepare(jpeg, label):
    x = image.random_resized_crop(io.decode_image(jpeg, channels=3), (56, 48))
    if pipeline.random.uniform() < 0.5:
        x = x[:, ::-1]
    return ((x - MEAN) / STD).transpose(2, 0, 1), label


def photo_batches(folder, function=prepare, batch_size=5):
    photos = pipeline.image_folder(folder).global_shuffle(seed=0).map(function).batch(batch_size)
    return photos.with_options(pipeline.Options(seed=1))
