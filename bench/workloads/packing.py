"""Whole chats, packed into rows of 2,048 tokens. The rate counts chats."""

import numpy as np

from bench.workload import Workload

COUNT, LENGTH = 100_000, 2048

workload = Workload("packing", lambda folder, photos: None, shapes_vary=True, tolerance=1)


def chats():
    lengths = np.random.default_rng(0).lognormal(6, 0.8, COUNT).astype(int).clip(1, LENGTH)
    return np.split(np.ones(lengths.sum(), np.int32), lengths.cumsum()[:-1])


def counted(name, batches):
    """Gives an item for each chat, and reports how full the rows were."""
    tokens = places = 0
    for segments in batches:
        tokens, places = tokens + np.count_nonzero(segments), places + segments.size
        yield np.arange(segments.max(axis=1).sum()) % 2
    print(f"note: {name} fills {tokens / places:.1%} of its rows")


@workload.entrant("pipeline")
def ours(folder):
    from pipeline import Dataset

    rows = Dataset.from_tensor_slices(chats()).pack(LENGTH, "best_fit").batch(32)
    return lambda: counted("pipeline", (batch["segment_ids"] for batch in rows))


@workload.entrant("Grain", needs="grain")
def grain_first_fit(folder):
    import grain

    source = grain.MapDataset.source([{"tokens": chat} for chat in chats()])
    examples = source.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    rows = grain.experimental.FirstFitPackIterDataset(
        examples, length_struct={"tokens": LENGTH}, num_packing_bins=128
    ).batch(32)
    return lambda: counted("Grain", (batch["tokens_segment_ids"] for batch in rows))
