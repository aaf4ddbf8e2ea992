"""Examples of 13 floats, 26 ints and a label, each its own feature: parse, and batch by 1,024."""

import numpy as np

from bench.workload import Workload

BATCH, SHARDS, IN_A_SHARD, DISTINCT = 1024, 8, 2**17, 2**13
FLOATS = [f"dense_{number}" for number in range(13)]
INTS = [*(f"sparse_{number}" for number in range(26)), "label"]


def prepare(folder, photos):
    from pipeline import io

    generator = np.random.default_rng(0)
    # Ids as in a click log, from vocabularies of ten to ten million.
    sizes = [*np.geomspace(10, 10**7, 26).astype(int), 2]
    columns = {name: generator.lognormal(size=DISTINCT).astype(np.float32) for name in FLOATS}
    columns |= {name: generator.integers(size, size=DISTINCT) for name, size in zip(INTS, sizes)}
    records = [io.encode_example(dict(zip(columns, row))) for row in zip(*columns.values())]
    for shard in range(SHARDS):
        with io.TFRecordWriter(folder / f"{shard}.tfrecord") as writer:
            for at in generator.integers(DISTINCT, size=IN_A_SHARD):
                writer.write(records[at])


workload = Workload("tabular", prepare)


def features(module):
    dtypes = dict.fromkeys(FLOATS, np.float32) | dict.fromkeys(INTS, np.int64)
    return {name: module.FixedLenFeature([], dtype) for name, dtype in dtypes.items()}


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import TFRecordDataset, io

    wanted, records = features(io), TFRecordDataset(folder / "*.tfrecord")
    dataset = records.map(lambda record: io.parse_single_example(record, wanted)).batch(BATCH)
    return lambda: dataset


@workload.entrant("pipeline, batch first")
def ours_batch_first(folder):
    from pipeline import TFRecordDataset, io

    wanted, records = features(io), TFRecordDataset(folder / "*.tfrecord")
    dataset = records.batch(BATCH).map(lambda batch: io.parse_example(batch, wanted))
    return lambda: dataset


@workload.entrant("tf.data, batch first", needs="tensorflow", share=1 / 4)
def tf_batch_first(folder):
    import tensorflow as tf

    wanted, paths = features(tf.io), [str(folder / f"{shard}.tfrecord") for shard in range(2)]
    batches = tf.data.TFRecordDataset(paths).batch(BATCH)
    dataset = batches.map(lambda batch: tf.io.parse_example(batch, wanted), tf.data.AUTOTUNE)
    return lambda: dataset.prefetch(tf.data.AUTOTUNE)


@workload.entrant("tf.data", needs="tensorflow", share=1 / 32)
def tf_singly(folder):
    import tensorflow as tf

    wanted = features(tf.io)
    records = tf.data.TFRecordDataset(str(folder / "0.tfrecord")).take(IN_A_SHARD // 4)
    rows = records.map(lambda record: tf.io.parse_single_example(record, wanted), tf.data.AUTOTUNE)
    return lambda: rows.batch(BATCH).prefetch(tf.data.AUTOTUNE)
