"""A trivial function on scalars that must stay Python, in batches of 256."""

from bench.workload import Workload

BATCH, COUNT = 256, 4_000_000

workload = Workload("python_map", lambda folder, photos: None)
calls = 0


def counted(x):
    global calls
    calls += 1
    return x + 1


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import Dataset

    dataset = Dataset.range(COUNT).map(counted).batch(BATCH)
    return lambda: dataset


@workload.entrant("pipeline, respelled")
def ours_respelled(folder):
    import numpy as np

    from pipeline import Dataset

    class Counter:
        calls = 0

        def __call__(self, x):
            self.calls += 1
            return 1 + x

    dataset = Dataset.from_tensor_slices(np.arange(COUNT)).map(Counter()).batch(BATCH)
    return lambda: dataset


@workload.entrant("DataLoader", needs="torch")
def data_loader(folder):
    from torch.utils.data import DataLoader

    class AssertCardinality:
        def __len__(self):
            return COUNT

        def __getitem__(self, index):
            return counted(index)

    loader = DataLoader(AssertCardinality(), BATCH)
    return lambda: loader


@workload.entrant("tf.data", needs="tensorflow", share=0.005)
def tf_data(folder):
    import tensorflow as tf

    source = tf.data.Dataset.range(COUNT // 200)
    dataset = source.map(lambda x: tf.numpy_function(counted, [x], tf.int64)).batch(BATCH)
    return lambda: dataset.prefetch(tf.data.AUTOTUNE)
