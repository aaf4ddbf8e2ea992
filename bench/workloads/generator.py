"""A Python generator of ints, in batches of 256."""

from itertools import islice

import numpy as np

from bench.workload import Workload

BATCH, COUNT = 256, 5_000_000

workload = Workload("generator", lambda folder, photos: None)


def numbers(count):
    for number in range(count):  # noqa: UP028 - a generator that does its own work
        yield number


@workload.entrant("pipeline")
def ours(folder):
    import pipeline

    dataset = pipeline.Dataset.from_generator(lambda: numbers(COUNT)).batch(BATCH)
    return lambda: dataset


@workload.entrant("plain loop", needs="numpy")
def plain_loop(folder):
    def one_pass():
        values = numbers(COUNT)
        while len(batch := np.fromiter(islice(values, BATCH), np.int64)):
            yield batch

    return one_pass


@workload.entrant("tf.data", needs="tensorflow", share=0.005)
def tf_data(folder):
    import tensorflow as tf

    signature = tf.TensorSpec((), tf.int64)
    source = tf.data.Dataset.from_generator(
        lambda: numbers(COUNT // 200), output_signature=signature
    )
    dataset = source.batch(BATCH).prefetch(tf.data.AUTOTUNE)
    return lambda: dataset
