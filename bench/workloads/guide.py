"""The experiments of tf.data's performance guide, in which sleeps stand in for work."""

import time

import numpy as np

from bench.workload import Workload

OPEN, READ, MAP, TRAIN = 0.03, 0.015, 0.03, 0.01
#: The closing pair: two files, and two maps that take this long for each record.
RECORDS, SLOW, QUICK = 50, 0.001, 0.0001

_FILE = OPEN + 3 * READ
_LONG_FILE = OPEN + RECORDS * READ
LIMITS = {
    "naive": 2 * (_FILE + 3 * TRAIN),
    "prefetch": 2 * (_FILE + TRAIN),
    "interleave": 4 * (_FILE + 3 * TRAIN),
    "parallel interleave": 2 * (OPEN + READ + 6 * TRAIN),
    "map": 2 * (_FILE + 3 * MAP + 3 * TRAIN),
    "parallel map": 2 * (_FILE + MAP + TRAIN),
    "map, then cache": _FILE + 3 * MAP + 15 * TRAIN,
    "closing, naive": 10 * (_LONG_FILE + RECORDS * (SLOW + QUICK + TRAIN)),
    "closing, optimised": OPEN + RECORDS * (READ / 2 + SLOW + QUICK + 10 * TRAIN),
}


class Experiments:
    """`library` is TensorFlow or ours, and `data` its module of datasets."""

    def __init__(self, library, data):
        self.library, self.data = library, data

    def file(self, records=3):
        def read():
            time.sleep(OPEN)
            for number in range(records):
                time.sleep(READ)
                yield (number,)

        signature = self.library.TensorSpec((1,), np.int64)
        return self.data.Dataset.from_generator(read, output_signature=signature)

    def sleeping(self, seconds):
        def sleep(values):
            time.sleep(seconds)
            return values

        return lambda values: self.library.numpy_function(sleep, [values], np.int64)

    def closing(self, optimised):
        files, auto = self.data.Dataset.range(2), self.data.AUTOTUNE
        if not optimised:
            rows = files.flat_map(lambda _: self.file(RECORDS)).map(self.sleeping(SLOW + QUICK))
            return rows.batch(RECORDS, drop_remainder=True).unbatch()
        rows = files.interleave(lambda _: self.file(RECORDS), num_parallel_calls=auto)
        cached = rows.batch(RECORDS, True).map(self.sleeping(RECORDS * SLOW), auto).cache()
        return cached.map(self.sleeping(RECORDS * QUICK), auto).prefetch(auto).unbatch()

    def run(self):
        files, auto, slow = self.data.Dataset.range(2), self.data.AUTOTUNE, self.sleeping(MAP)
        datasets = [
            (self.file(), 2),
            (self.file().prefetch(auto), 2),
            (files.interleave(lambda _: self.file()), 2),
            (files.interleave(lambda _: self.file(), num_parallel_calls=auto), 2),
            (self.file().map(slow), 2),
            (self.file().map(slow, auto), 2),
            (self.file().map(slow).cache(), 5),
            (self.closing(optimised=False), 5),
            (self.closing(optimised=True), 5),
        ]
        return {name: _train(*experiment) for name, experiment in zip(LIMITS, datasets)}


def _train(dataset, epochs):
    start = time.perf_counter()
    for _ in range(epochs):
        for _ in dataset:
            time.sleep(TRAIN)
    return time.perf_counter() - start


def _everything_overlapped():
    import pipeline

    guide, auto = Experiments(pipeline, pipeline), pipeline.AUTOTUNE
    rows = pipeline.Dataset.range(4).interleave(lambda _: guide.file(10), num_parallel_calls=auto)
    return rows.map(guide.sleeping(MAP), auto)


workload = Workload(
    "guide",
    lambda folder, photos: None,
    times_itself=True,
    dataset=_everything_overlapped,
    step=lambda: time.sleep(TRAIN),
)


@workload.entrant("pipeline")
def ours(folder):
    import pipeline

    return {"seconds": Experiments(pipeline, pipeline).run(), "limits": LIMITS}


@workload.entrant("tf.data", needs="tensorflow")
def tf_data(folder):
    import tensorflow as tf

    return {"seconds": Experiments(tf, tf.data).run()}
