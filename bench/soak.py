"""Memory, threads and open files over a long run: `python -m bench.soak`.

It reads epoch after epoch for some minutes, and then makes and abandons many iterators.
"""

import argparse
import itertools
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

import pipeline
from bench import tfrecords
from pipeline import AUTOTUNE, Dataset, TFRecordDataset, image, io

_PARTS = 10


def _augment(jpeg, label):
    x = image.random_resized_crop(io.decode_image(jpeg, channels=3), (64, 64))
    return image.random_flip_left_right(x) / np.float32(255), label


def _impure(x):
    return np.full(50, x + time.time() * 0)


def _datasets(root: Path) -> list[Dataset]:
    noise = np.random.default_rng(0)
    (root / "photos/all").mkdir(parents=True)
    for number in range(64):
        pixels = noise.integers(0, 256, (100 + number, 150, 3), np.uint8)
        Image.fromarray(pixels).save(root / f"photos/all/{number}.jpg")
    for number in range(4):
        records = [noise.bytes(size) for size in noise.integers(1, 400, 500)]
        tfrecords.write(root / f"{number}.rec", records)
    (root / "table.csv").write_text("a,b\n" + "1,text\n" * 3000 + "a bad row\n")
    files = Dataset.list_files(root / "*.rec").interleave(TFRecordDataset, 2)
    return [
        pipeline.image_folder(root / "photos").global_shuffle().map(_augment).batch(8),
        files.shuffle(200).map(lambda record: io.decode_raw(record, "uint8")).pack(256).batch(8),
        Dataset.from_generator(lambda: range(300)).map(_impure, AUTOTUNE).batch(8).prefetch(2),
        pipeline.read_csv(root / "table.csv").ignore_errors().batch(64),
        Dataset.range(4000).map(np.square).cache(root / "cache").shuffle(99).batch(32),
    ]


def _held() -> tuple[float, int, int]:
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return resident / 1e6, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def _epochs(datasets: list[Dataset], seconds: float) -> Iterator[float]:
    """Gives the share that is done. One endless pass lasts throughout, and saves its state."""
    began, endless = time.monotonic(), iter(datasets[1].repeat())
    for dataset in itertools.cycle(datasets):
        for _ in zip(dataset, endless):
            pass
        endless.state_dict()
        yield (time.monotonic() - began) / seconds


def _abandoned(datasets: list[Dataset], count: int) -> Iterator[float]:
    for number, dataset in enumerate(itertools.cycle(datasets)):
        next(iter(dataset))
        yield number / count


def _watch(title: str, shares: Iterator[float]) -> None:
    print(
        f"{title}\n{'part':>6}{'passes':>9}{'median MB':>11}{'most threads':>14}{'most files':>12}"
    )
    for part, done in itertools.groupby(shares, lambda share: int(share * _PARTS)):
        if part >= _PARTS:
            return
        passes, samples = 0, []
        for passes, _ in enumerate(done, 1):
            samples += [_held()] * (passes % 23 == 1)
        memory, threads, files = zip(*samples)
        row = f"{statistics.median(memory):11.1f}{max(threads):14}{max(files):12}"
        print(f"{part + 1:6}{passes:9}{row}", flush=True)


def main(minutes: float, iterators: int) -> None:
    warnings.filterwarnings("ignore", "ignore_errors skipped")
    with tempfile.TemporaryDirectory() as folder:
        datasets = _datasets(Path(folder))
        if minutes:
            _watch(f"{minutes:g} minutes of epochs", _epochs(datasets, 60 * minutes))
        if iterators:
            _watch(f"{iterators:,} iterators, abandoned", _abandoned(datasets, iterators))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--iterators", type=int, default=100_000)
    main(**vars(parser.parse_args()))
