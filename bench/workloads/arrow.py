"""A tokenised `datasets.Dataset` on disk: shuffle, pad, and batch by 32."""

import os

import numpy as np

from bench.workload import Workload

BATCH, COUNT = 32, 200_000 * int(os.environ.get("BENCH_SCALE", 1))


def prepare(folder, photos):
    """As `save_to_disk` writes it: an Arrow stream, in batches of 1,000 rows."""
    import pyarrow as pa

    generator = np.random.default_rng(0)
    kinds = {"input_ids": pa.list_(pa.int32()), "attention_mask": pa.list_(pa.int8())}
    schema = pa.schema(kinds | {"label": pa.int64()})
    with pa.ipc.new_stream(str(folder / "data.arrow"), schema) as writer:
        for _ in range(COUNT // 1000):
            lengths = generator.lognormal(np.log(55), 0.7, 1000).clip(1, 512).astype(np.int32)
            bounds = np.append(0, lengths.cumsum())
            ids = generator.integers(1, 30_000, bounds[-1], np.int32)
            lists = [pa.ListArray.from_arrays(bounds, v) for v in (ids, np.ones(len(ids), np.int8))]
            writer.write_batch(pa.record_batch([*lists, lengths % 2], schema))


workload = Workload("arrow", prepare, tolerance=0.3, shapes_vary=True)


def opened(folder):
    import datasets

    return datasets.Dataset.from_file(str(folder / "data.arrow"))


@workload.entrant("pipeline", needs="datasets")
def ours(folder):
    from pipeline import Dataset

    dataset = Dataset.from_table(opened(folder)).global_shuffle().padded_batch(BATCH)
    return lambda: dataset


def pad(rows):
    longest = max(len(row["input_ids"]) for row in rows)
    ids, mask = (np.zeros((len(rows), longest), dtype) for dtype in (np.int32, np.int8))
    for at, row in enumerate(rows):
        ids[at, : len(row["input_ids"])] = row["input_ids"]
        mask[at, : len(row["input_ids"])] = row["attention_mask"]
    return {"input_ids": ids, "attention_mask": mask, "label": np.array([r["label"] for r in rows])}


def dataloader(folder, workers):
    from torch.utils.data import DataLoader

    rows, settings = opened(folder).with_format("numpy"), {"persistent_workers": workers > 0}
    loader = DataLoader(rows, BATCH, True, collate_fn=pad, num_workers=workers, **settings)
    return lambda: loader


workload.entrant("DataLoader", needs="datasets")(lambda folder: dataloader(folder, 0))
workload.entrant("DataLoader, workers", needs="datasets")(
    lambda folder: dataloader(folder, len(os.sched_getaffinity(0)))
)
