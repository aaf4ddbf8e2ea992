"""Twelve steps of a series, and the three after: `python time_series.py taxis.csv fare tip`."""

import sys

import numpy as np

import pipeline
from pipeline import Dataset

PAST, FUTURE = 12, 3


def load(file, *columns):
    table = pipeline.read_csv(file, columns).batch(2**40).get_single_element()
    series = np.stack(list(table.values()), axis=1)
    series = ((series - series.mean(axis=0)) / series.std(axis=0)).astype(np.float32)
    # Windows that are named by their start have a length, and shuffle in constant memory.
    starts = Dataset.range(len(series) - PAST - FUTURE + 1).global_shuffle()
    pairs = starts.map(lambda t: (series[t : t + PAST], series[t + PAST : t + PAST + FUTURE]))
    return pairs.batch(64)


def in_order(series):
    """The same windows as tf.data spells them, which also works on a stream."""
    windows = Dataset.from_tensor_slices(series).window(PAST + FUTURE, 1, drop_remainder=True)
    return windows.flat_map(lambda w: w.batch(PAST + FUTURE)).map(lambda w: (w[:PAST], w[PAST:]))


if __name__ == "__main__":
    dataset = load(*sys.argv[1:])
    print(dataset.explain(), dataset.element_spec, sep="\n")
    print(next(iter(dataset)))
