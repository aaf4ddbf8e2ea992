"""`range(n).map(lambda x: x + 1).batch(256)`."""

import numpy as np

from bench.workload import Workload

BATCH, COUNT = 256, 100_000_000

workload = Workload("scalar", lambda folder, photos: None)


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import Dataset

    dataset = Dataset.range(COUNT).map(lambda x: x + 1).batch(BATCH)
    return lambda: dataset


@workload.entrant("pipeline, batch first")
def ours_by_hand(folder):
    from pipeline import Dataset

    dataset = Dataset.range(COUNT).batch(BATCH).map(lambda x: x + 1)
    return lambda: dataset


@workload.entrant("pipeline, respelled")
def ours_respelled(folder):
    from pipeline import Dataset

    dataset = Dataset.counter().take(COUNT).map(lambda x: np.add(x, 2)).map(lambda x: x - 1)
    return lambda: dataset.batch(BATCH)


@workload.entrant("NumPy loop", needs="numpy")
def numpy_loop(folder):
    return lambda: (np.arange(i, min(i + BATCH, COUNT)) + 1 for i in range(0, COUNT, BATCH))


@workload.entrant("tf.data, batch first", needs="tensorflow", share=0.02)
def tf_data(folder):
    import tensorflow as tf

    dataset = tf.data.Dataset.range(COUNT // 50).batch(BATCH).map(lambda x: x + 1)
    return lambda: dataset.prefetch(tf.data.AUTOTUNE)


@workload.entrant("DataLoader", needs="torch", share=0.02)
def data_loader(folder):
    from torch.utils.data import DataLoader

    class Successors:
        def __len__(self):
            return COUNT // 50

        def __getitem__(self, index):
            return index + 1

    loader = DataLoader(Successors(), BATCH)
    return lambda: loader
