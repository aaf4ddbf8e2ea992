"""Pipelines with a bottleneck planted in each, before and after the change that it calls for."""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from random import SystemRandom
from typing import Any, NamedTuple

import numpy as np

import pipeline
from bench import photos, tfrecords
from pipeline import AUTOTUNE, Dataset, image, io


class Planted(NamedTuple):
    #: What the report should blame, why, and the kind of advice that it should give.
    stage: str
    cause: str
    advice: str
    #: Given a scratch folder and whether to follow the advice.
    build: Callable[[Path, bool], Any]
    step_time: float


def slow_rows(count):
    for number in range(count):
        time.sleep(0.004)
        yield number


def unprefetched(folder, mended):
    rows = Dataset.from_generator(slow_rows, args=[100]).batch(2)
    return rows.prefetch(AUTOTUNE) if mended else rows


def slow_file(_):
    return Dataset.from_generator(slow_rows, args=[25])


def files_in_turn(folder, mended):
    return Dataset.range(4).interleave(slow_file, num_parallel_calls=AUTOTUNE if mended else None)


def _trickle(path, record):
    with open(path, "wb", buffering=0) as pipe:
        for _ in range(8):
            time.sleep(0.008)
            pipe.write(record)


def slow_records(folder, mended):
    """Pipes stand in for slow storage. They can be read once."""
    paths = [folder / f"{time.monotonic_ns()}-{number}.tfrecord" for number in range(8)]
    for path in paths:
        os.mkfifo(path)
        record = tfrecords.frame(bytes(1 << 18))
        threading.Thread(target=_trickle, args=(path, record), daemon=True).start()
    return pipeline.TFRecordDataset(paths, num_parallel_reads=AUTOTUNE if mended else None)


def fetch(x):
    time.sleep(0.005)
    return x


def waiting_map(folder, mended):
    return Dataset.range(160).map(fetch, AUTOTUNE if mended else None).batch(4)


_BLOCK = bytes(1 << 20)


def digest(x):
    return hashlib.sha512(_BLOCK).digest()  # which lets go of the GIL


def computing_map(folder, mended):
    return Dataset.range(256).map(digest, AUTOTUNE if mended else None).batch(8)


def impure_map(folder, mended):
    random = np.random if mended else SystemRandom()

    def jitter(x):
        return np.clip((x - x.mean()) / x.std() * random.uniform(0.9, 1.1), -3, 3)

    rows = np.random.default_rng(0).random((10_240, 32), np.float32)
    return Dataset.from_tensor_slices(rows).map(jitter).batch(256)


def decode(jpeg):
    return image.resize(io.decode_image(jpeg, channels=3), (64, 64))


def uncached(folder, mended):
    """The maps are merged, and only the first may be cached."""
    jpegs = Dataset.from_tensor_slices(photos.drawn(4) * 80 * max(1, photos.CORES // 2))
    decoded = jpegs.map(decode).cache() if mended else jpegs.map(decode)
    return decoded.map(image.random_flip_left_right).batch(8 * max(1, photos.CORES // 2))


PLANTED = {
    "no prefetch": Planted("from_generator", "waiting", "prefetch", unprefetched, 0.008),
    "files in turn": Planted("from_generator", "waiting", "parallel reads", files_in_turn, 0.0005),
    "slow records": Planted("TFRecordDataset", "waiting", "parallel reads", slow_records, 0.0005),
    "a map that waits": Planted("map(fetch)", "waiting", "parallel map", waiting_map, 0.004),
    "a map that computes": Planted(
        "map(digest)", "computing", "parallel map", computing_map, 0.005
    ),
    "Python for NumPy": Planted("map(jitter)", "gil", "compile", impure_map, 0.004),
    "decoding each epoch": Planted("map(decode)", "computing", "cache", uncached, 0.002),
}
