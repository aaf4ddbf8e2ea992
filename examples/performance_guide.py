"""The experiments of tf.data's performance guide, run on `pipeline`.

Sleeps stand in for work, so each time shows only how well the stages overlap.
"""

import argparse
import time
from collections import Counter

import numpy as np

import pipeline
from pipeline import AUTOTUNE, Dataset, TensorSpec

OPEN, READ, MAP, TRAIN = 0.03, 0.015, 0.03, 0.01
STEPS = ("open", "read", "map", "expand", "train")


class SlowFile(Dataset):
    """A file that takes a while to open, and a while for each record."""

    def __new__(cls, records=3):
        def read(count):
            time.sleep(OPEN)
            for number in range(count):
                time.sleep(READ)
                yield [number]

        return Dataset.from_generator(
            read, output_signature=TensorSpec([1], np.int64), args=[records]
        )


def slow_map(record):
    pipeline.py_function(time.sleep, [MAP], ())
    return record


def report(name, dataset, epochs=2, step=TRAIN):
    start = time.perf_counter()
    for _ in range(epochs):
        for _ in dataset:
            if step:
                time.sleep(step)
    print(f"{name:<40}{time.perf_counter() - start:8.3f} s")


def one_technique_at_a_time():
    two_files = Dataset.range(2)
    report("nothing overlaps", SlowFile())
    report("prefetch", SlowFile().prefetch(AUTOTUNE))
    report("two files in turn", two_files.interleave(lambda _: SlowFile()))
    report(
        "two files at once", two_files.interleave(lambda _: SlowFile(), num_parallel_calls=AUTOTUNE)
    )
    report("map", SlowFile().map(slow_map))
    report("parallel map", SlowFile().map(slow_map, num_parallel_calls=AUTOTUNE))
    report("map, then cache; five epochs", SlowFile().map(slow_map).cache(), epochs=5)
    report(
        "cache between two maps; five epochs",
        SlowFile().map(slow_map).cache().map(lambda x: np.tile(x, 1000)),
        epochs=5,
    )
    # A pure function is vectorised unasked, so here the order makes little difference.
    numbers = Dataset.range(10_000)
    report("map, then batch", numbers.map(lambda x: x + 1).batch(256), step=0)
    report("batch, then map", numbers.batch(256).map(lambda x: x + 1), step=0)


class Experiment:
    """Counts how often each step of a pipeline, and of its training loop, is done."""

    def __init__(self, records):
        self.records, self.done, self.profile = records, [], pipeline.profile()

    def work(self, step, seconds):
        time.sleep(seconds)
        self.done.append(step)

    def file(self, _):
        def read():
            self.work("open", OPEN)
            for number in range(self.records):
                self.work("read", READ)
                yield number

        return Dataset.from_generator(read, output_types=np.int32, output_shapes=())

    def stage(self, step, seconds):
        def apply(values):
            for _ in range(values.size):
                self.work(step, seconds)
            return values

        return lambda values: pipeline.py_function(apply, [values], values.dtype)

    def train(self, name, dataset):
        start = time.perf_counter()
        with self.profile:
            for _ in dataset.repeat(5):
                self.work("train", TRAIN)
        print(f"{name:<40}{time.perf_counter() - start:8.3f} s")
        counts = Counter(self.done)
        print("  " + ", ".join(f"{step} {counts[step]}" for step in STEPS))


def everything_together(records):
    plain, tuned = Experiment(records), Experiment(records)
    files = Dataset.range(2)
    one_by_one = (
        files.flat_map(plain.file).map(plain.stage("map", 0.001)).map(plain.stage("expand", 0.0001))
    )
    plain.train(
        "no technique; five epochs", one_by_one.batch(records, drop_remainder=True).unbatch()
    )
    overlapped = (
        files.interleave(tuned.file, num_parallel_calls=AUTOTUNE)
        .batch(records, drop_remainder=True)
        .map(tuned.stage("map", 0.001), num_parallel_calls=AUTOTUNE)
        .cache()
        .map(tuned.stage("expand", 0.0001), num_parallel_calls=AUTOTUNE)
        .prefetch(AUTOTUNE)
        .unbatch()
    )
    tuned.train("every technique; five epochs", overlapped)
    return plain, tuned


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=50, help="in each file of the last pair")
    parser.add_argument(
        "--plot", metavar="PATH", help="draw that pair's timelines; needs Matplotlib"
    )
    arguments = parser.parse_args()
    one_technique_at_a_time()
    experiments = everything_together(arguments.records)
    if arguments.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(12, 5), layout="constrained")
        titles = ("no technique", "every technique")
        for experiment, axes, title in zip(experiments, figure.subplots(2, sharex=True), titles):
            experiment.profile.plot(axes=axes)
            axes.set_title(title)
        figure.savefig(arguments.plot)


if __name__ == "__main__":
    main()
