"""64 TFRecord shards of 4 MB, served with 50 ms to the first byte and 10 MB/s a connection."""

import subprocess
import sys
import urllib.request

import numpy as np

from bench.workload import Workload

SHARDS, IN_A_SHARD, RECORD_BYTES, BATCH = 64, 40, 100_000, 8
FRAME_BYTES = 12 + RECORD_BYTES + 4
_servers = []


def prepare(folder, photos):
    from pipeline import io

    generator = np.random.default_rng(0)
    for shard in range(SHARDS):
        with io.TFRecordWriter(folder / f"{shard:02}.tfrecord") as writer:
            for _ in range(IN_A_SHARD):
                writer.write(generator.bytes(RECORD_BYTES))


workload = Workload("remote", prepare)


def served(folder):
    """Each shard's URL. The server stops with this process."""
    command = [sys.executable, "-m", "bench.webserver", folder]
    command += ["--latency", "0.05", "--bytes-per-second", "10e6"]
    _servers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    url = _servers[-1].stdout.readline().decode().strip()
    return [f"{url}/{shard:02}.tfrecord" for shard in range(SHARDS)]


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import TFRecordDataset, io

    records = TFRecordDataset(served(folder))
    dataset = records.map(lambda record: io.decode_raw(record, np.uint8)).batch(BATCH)
    return lambda: dataset


@workload.entrant("one by one", needs="numpy")
def one_by_one(folder):
    """It checks no checksum, and makes one request for each file."""
    urls = served(folder)

    def one_pass():
        for url in urls:
            with urllib.request.urlopen(url) as response:
                frames = np.frombuffer(response.read(), np.uint8).reshape(-1, BATCH, FRAME_BYTES)
            yield from frames[..., 12:-4]

    return one_pass
