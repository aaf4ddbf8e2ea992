"""100,000 sequences of int32: shuffle, bucket by length, pad, and batch by 64."""

import numpy as np

from bench.workload import Workload

BATCH, COUNT, LONGEST = 64, 100_000, 512
BOUNDARIES = [16, 32, 48, 64, 96, 128, 192, 256]
SIZES = [BATCH] * (len(BOUNDARIES) + 1)

workload = Workload("tokens", lambda folder, photos: None, tolerance=0.3, shapes_vary=True)


def lengths_and_tokens():
    generator = np.random.default_rng(0)
    lengths = generator.lognormal(np.log(55), 0.7, COUNT).clip(1, LONGEST).astype(np.int64)
    return lengths, generator.integers(1, 30_000, lengths.sum(), np.int32)


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import Dataset

    lengths, tokens = lengths_and_tokens()
    sequences = Dataset.from_tensor_slices(np.split(tokens, lengths.cumsum()[:-1]))
    dataset = sequences.shuffle(COUNT).bucket_by_sequence_length(len, BOUNDARIES, SIZES)
    return lambda: dataset


@workload.entrant("pipeline, respelled")
def ours_respelled(folder):
    from pipeline import Dataset

    lengths, tokens = lengths_and_tokens()
    spans = Dataset.from_tensor_slices((lengths.cumsum() - lengths, lengths)).global_shuffle()
    sequences = spans.map(lambda start, length: tokens[start : start + length])
    dataset = sequences.bucket_by_sequence_length(lambda x: x.shape[0], BOUNDARIES, SIZES)
    return lambda: dataset


@workload.entrant("tf.data", needs="tensorflow")
def tf_data(folder):
    import tensorflow as tf

    lengths, tokens = lengths_and_tokens()
    # From a cache of dense tensors, which is faster than slicing a ragged one for each.
    ragged = tf.data.Dataset.from_tensor_slices(tf.RaggedTensor.from_row_lengths(tokens, lengths))
    sequences = ragged.map(lambda x: x).cache()
    sequences.reduce(0, lambda count, _: count + 1)
    dataset = sequences.shuffle(COUNT).bucket_by_sequence_length(
        lambda x: tf.shape(x)[0], BOUNDARIES, SIZES
    )
    return lambda: dataset.prefetch(tf.data.AUTOTUNE)
