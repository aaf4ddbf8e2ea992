"""How well a shuffle by blocks mixes: `python -m bench.mixing`.

The data is the worst kind: Parquet that is sorted into 100 classes, in 1,000 row groups.
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pipeline

ROWS, CLASSES, GROUPS, BATCH = 1_000_000, 100, 1000, 256


def classes_in_a_batch(dataset):
    return np.mean([len(np.unique(batch["label"])) for batch in dataset.batch(BATCH, True)])


def main():
    with tempfile.TemporaryDirectory() as folder:
        table, path = pa.table({"label": np.arange(ROWS) * CLASSES // ROWS}), Path(folder, "a.pq")
        pq.write_table(table, path, ROWS // GROUPS)
        rows = pipeline.read_parquet(path)
        print(f"classes in a batch of {BATCH}: {classes_in_a_batch(rows.global_shuffle(0)):.1f}")
        for share in (1, 0.4, 0.1):
            options = pipeline.Options(ram_budget=int(share * table.nbytes))
            by_blocks = classes_in_a_batch(rows.global_shuffle(0).with_options(options))
            buffered = classes_in_a_batch(rows.shuffle(int(share * ROWS / 2), 0))
            print(
                f"ram_budget {share:.0%} of the data: {by_blocks:.1f}; as a buffer: {buffered:.1f}"
            )


if __name__ == "__main__":
    main()
