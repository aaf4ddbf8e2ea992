"""A training loop is killed at random moments, and goes on each time from its last checkpoint."""

import hashlib
import json
import os
import random
import signal
import sys
import time

import pytest

import pipeline
from bench import tfrecords
from pipeline import Dataset, TFRecordDataset, io
from tests.helpers import as_python, comparable, configured, run_script
from tests.photo_pipeline import prepare

KILLS, STEPS_BETWEEN_CHECKPOINTS = 50, 3


def photos(root):
    return pipeline.image_folder(root / "photos").global_shuffle().map(prepare).batch(2)


def tokens_in(record):
    return io.decode_raw(record, "uint8") + pipeline.random.integers(9, dtype="uint8")


def packed_files(root):
    records = Dataset.list_files(root / "*.rec").interleave(TFRecordDataset, 2, 3, 2)
    kept = records.filter(lambda record: len(record) % 5 > 0).shuffle(40)
    return kept.map(tokens_in).pack(32).batch(4).prefetch(2)


def cached_python(root):
    rows = Dataset.from_generator(lambda: range(90)).map(as_python(lambda x: x * x), 2)
    cached = rows.cache(root / "cache").shuffle(30)
    return cached.map(lambda x: x + pipeline.random.normal()).batch(4)


def train(build, root, name, steps, pause=0.0):
    """Each batch is logged before the checkpoint after it, as weights would be updated."""
    dataset = configured(build(root), threads=random.SystemRandom().choice([2, 3, 8]))
    checkpoint, batches = root / f"{name}.json", iter(dataset)
    saved = json.loads(checkpoint.read_text())
    batches.load_state_dict(saved["data"])
    with open(root / f"{name}.log", "ab", buffering=0) as log:
        for step in range(saved["step"], steps):
            if (batch := next(batches, None)) is None:
                batch = next(batches := iter(dataset))
            digest = hashlib.sha256(repr(comparable(batch)).encode()).hexdigest()
            log.write(f"{step} {digest}\n".encode())
            time.sleep(pause)
            if step % STEPS_BETWEEN_CHECKPOINTS == 0:
                partial = checkpoint.with_suffix(".partial")
                partial.write_text(json.dumps({"step": step + 1, "data": batches.state_dict()}))
                partial.replace(checkpoint)


def logged(root, name):
    return [line.split() for line in (root / f"{name}.log").read_text().splitlines()]


def main(build, root):
    """Each life is a fork of a process that has built nothing, so it picks seeds of its own."""

    def life(action):
        if not (child := os.fork()):
            action()
            sys.exit()
        return child

    def start():
        state = iter(build(root)).state_dict()
        for name in ("broken", "unbroken"):
            (root / f"{name}.json").write_text(json.dumps({"step": 0, "data": state}))
            (root / f"{name}.log").touch()

    os.waitpid(life(start), 0)
    choices, log = random.Random(0), root / "broken.log"
    for _ in range(KILLS):
        size, child = log.stat().st_size, life(lambda: train(build, root, "broken", 10**9, 0.001))
        # One in five is killed while it starts, and the others once they are under way.
        is_early = choices.random() < 0.2
        while not is_early and log.stat().st_size == size:
            time.sleep(0.001)
        time.sleep(choices.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL)
        assert os.waitpid(child, 0)[1] == signal.SIGKILL
    steps = int(logged(root, "broken")[-1][0]) + 20
    for name in ("broken", "unbroken"):
        assert os.waitpid(life(lambda name=name: train(build, root, name, steps)), 0)[1] == 0


@pytest.mark.parametrize("build", [photos, packed_files, cached_python])
def test_it_sees_exactly_the_batches_of_an_unbroken_run(build, photo_folder, tmp_path):
    (tmp_path / "photos").symlink_to(photo_folder)
    noise = random.Random(1)
    for file in range(5):
        records = [noise.randbytes(noise.randint(1, 60)) for _ in range(30)]
        tfrecords.write(tmp_path / f"{file}.rec", records)
    script = f"from {__name__} import *; import pathlib\n"
    script += f"main({build.__name__}, pathlib.Path(sys.argv[1]))"
    assert run_script(script, tmp_path) == (0, "", "")
    broken, unbroken = logged(tmp_path, "broken"), logged(tmp_path, "unbroken")
    assert set(map(tuple, broken)) == set(map(tuple, unbroken))
    assert len(broken) > len(unbroken) > 2 * len(list(build(tmp_path)))
