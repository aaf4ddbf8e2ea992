"""Profiles a slow pipeline, and then the same with the advice taken. It draws both timelines."""

import argparse
import time

from matplotlib.figure import Figure

import pipeline
from pipeline import AUTOTUNE, Dataset


def records():
    time.sleep(0.03)  # opening a file
    for number in range(5):
        time.sleep(0.015)
        yield number


def open_file(_):
    return Dataset.from_generator(records)


def prepare(record):
    time.sleep(0.02)
    return record


def profiled(calls):
    files = Dataset.range(2).interleave(open_file, num_parallel_calls=calls)
    with pipeline.profile() as profile:
        for _ in files.map(prepare, num_parallel_calls=calls):
            time.sleep(0.01)  # a training step
    print(profile, end="\n\n")
    return profile


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture")
    path = parser.parse_args().picture
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    settings = {"Before": None, "After: num_parallel_calls=AUTOTUNE": AUTOTUNE}
    for axes, (title, calls) in zip(figure.subplots(2, sharex=True), settings.items()):
        profiled(calls).plot(axes=axes)
        axes.set_title(title, loc="left")
        axes.label_outer()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main()
