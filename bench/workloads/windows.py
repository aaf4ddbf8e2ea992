"""Windows of 128 rows, one row apart, over a million rows of 8 floats, in batches of 256."""

import numpy as np

from bench.workload import Workload

BATCH, ROWS, SIZE = 256, 1_000_000, 128
COUNT = ROWS - SIZE + 1

workload = Workload("windows", lambda folder, photos: None)


def series():
    return np.random.default_rng(0).standard_normal((ROWS, 8), np.float32)


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import Dataset

    windows = Dataset.from_tensor_slices(series()).window(SIZE, shift=1, drop_remainder=True)
    dataset = windows.flat_map(lambda window: window.batch(SIZE)).batch(BATCH)
    return lambda: dataset


@workload.entrant("pipeline, respelled")
def ours_respelled(folder):
    from pipeline import Dataset

    rows = series()
    dataset = Dataset.range(COUNT).map(lambda i: rows[i : i + SIZE]).batch(BATCH)
    return lambda: dataset


@workload.entrant("NumPy's sliding view", needs="numpy")
def sliding_view(folder):
    windows = np.lib.stride_tricks.sliding_window_view(series(), SIZE, axis=0).swapaxes(1, 2)
    return lambda: (windows[i : i + BATCH].copy() for i in range(0, COUNT, BATCH))


@workload.entrant("tf.data", needs="tensorflow", share=0.01)
def tf_data(folder):
    import tensorflow as tf

    windows = tf.data.Dataset.from_tensor_slices(series()).window(SIZE, 1, drop_remainder=True)
    stacked = windows.flat_map(lambda window: window.batch(SIZE)).take(round(COUNT * 0.01))
    return lambda: stacked.batch(BATCH).prefetch(tf.data.AUTOTUNE)
