"""10,000 elements through a function that sleeps 20 ms, with AUTOTUNE."""

import time

from bench.workload import Workload

BATCH, COUNT, SECONDS = 10, 10_000, 0.02

workload = Workload("latency", lambda folder, photos: None)


def fetch(x):
    time.sleep(SECONDS)
    return x


def _our_dataset():
    from pipeline import AUTOTUNE, Dataset

    return Dataset.range(COUNT).map(fetch, num_parallel_calls=AUTOTUNE).batch(BATCH)


@workload.entrant("pipeline")
def ours(folder):
    return _our_dataset  # a new one has learnt nothing


@workload.entrant("pipeline, second epoch")
def ours_later(folder):
    dataset = _our_dataset()
    list(dataset)
    return lambda: dataset


def _tf_data(count, unbounded):
    import tensorflow as tf

    dataset = tf.data.Dataset.range(count).map(
        lambda x: tf.numpy_function(fetch, [x], tf.int64),
        num_parallel_calls=tf.data.AUTOTUNE,
        use_unbounded_threadpool=unbounded,
    )
    return lambda: dataset.batch(BATCH).prefetch(tf.data.AUTOTUNE)


@workload.entrant("tf.data", needs="tensorflow", share=0.1)
def tf_data(folder):
    return _tf_data(COUNT // 10, unbounded=False)


@workload.entrant("tf.data, unbounded pool", needs="tensorflow")
def tf_data_unbounded(folder):
    return _tf_data(COUNT, unbounded=True)
