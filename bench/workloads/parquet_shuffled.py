"""40 columns of Parquet, shuffled over the whole table, in batches of 4,096."""

import os

import numpy as np

from bench.workload import Workload

BATCH, COUNT, GROUP = 4096, 1_000_000 * int(os.environ.get("BENCH_SCALE", 1)), 50_000
PEERS_SHARE = 0.1


def prepare(folder, photos):
    import pyarrow as pa
    import pyarrow.parquet as pq

    generator = np.random.default_rng(0)
    for part in range(COUNT // (5 * GROUP)):
        floats = {f"f{n}": generator.random(5 * GROUP, np.float32) for n in range(14)}
        counts = {f"c{n}": generator.integers(0, 10 ** (1 + n % 6), 5 * GROUP) for n in range(26)}
        pq.write_table(pa.table(floats | counts), folder / f"{part}.parquet", GROUP)


workload = Workload("parquet_shuffled", prepare)


def shuffled(folder):
    import pipeline

    return pipeline.read_parquet(folder).global_shuffle().batch(BATCH)


@workload.entrant("pipeline")
def ours(folder):
    """Built anew for each pass, so that the time includes decoding the files."""
    return lambda: shuffled(folder)


@workload.entrant("pipeline, later epoch")
def ours_again(folder):
    dataset = shuffled(folder)
    return lambda: dataset


@workload.entrant("pipeline, within 256 MB")
def ours_by_blocks(folder):
    from pipeline import Options

    return lambda: shuffled(folder).with_options(Options(ram_budget=256_000_000))


@workload.entrant("datasets", needs="datasets", share=PEERS_SHARE)
def hugging_face(folder):
    """From the Arrow copy that it has already made of the files."""
    import datasets

    files = sorted(map(str, folder.glob("*.parquet")))
    rows = datasets.Dataset.from_parquet(files, cache_dir=str(folder / ".cache"))
    count = round(PEERS_SHARE * COUNT)

    def batches():  # seven times as fast as its NumPy format
        for table in rows.shuffle().take(count).with_format("arrow").iter(BATCH):
            yield {name: table[name].to_numpy() for name in table.column_names}

    return batches


@workload.entrant("PyArrow, in memory", needs="pyarrow")
def arrow(folder):
    import pyarrow.parquet as pq

    table = pq.read_table(sorted(folder.glob("*.parquet"))).combine_chunks()

    def batches():
        order = np.random.default_rng().permutation(COUNT)
        for start in range(0, COUNT, BATCH):
            rows = table.take(order[start : start + BATCH])
            yield {name: rows[name].to_numpy() for name in rows.column_names}

    return batches
