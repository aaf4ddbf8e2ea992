"""`imagenet`, from gzipped shards."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import photos
from bench.workload import Workload
from bench.workloads import imagenet


def prepare(folder, source):
    def compress(plain, compressed):
        Path(compressed).write_bytes(gzip.compress(Path(plain).read_bytes(), 1))

    photos.prepare(folder, source)
    with ThreadPoolExecutor(photos.CORES) as pool:
        list(pool.map(compress, photos.shards(folder), photos.shards(folder, "gz")))


workload = Workload("gzipped", prepare, tolerance=0.15)


@workload.entrant("pipeline")
def ours(folder):
    return lambda: imagenet.our_dataset(folder, suffix="gz")


@workload.entrant("pipeline, parallel reads")
def ours_interleaved(folder):
    from pipeline import AUTOTUNE

    return lambda: imagenet.our_dataset(folder, suffix="gz", num_parallel_reads=AUTOTUNE)


@workload.entrant("tf.data", needs="tensorflow")
def tf_data(folder):
    return imagenet.tf_data(folder, "gz", compression_type="GZIP", num_parallel_reads=photos.CORES)
