"""A 500 MB table of numbers and text, to dicts of columns in batches of 1,024."""

import numpy as np

from bench.workload import Workload

BATCH, DISTINCT, REPEATS = 1024, 2**17, 44


def table_text():
    """A header, and 11 MB of rows."""
    generator = np.random.default_rng(0)
    cities = ["Lisbon", "São Paulo", "Osaka", '"Washington, D.C."', "Lagos", "Kraków"]
    columns = {
        "amount": generator.lognormal(3, 1, DISTINCT).round(2),
        "user": generator.integers(10**9, size=DISTINCT),
        "city": generator.choice(cities, DISTINCT),
        "latitude": generator.uniform(-90, 90, DISTINCT).round(6),
        "longitude": generator.uniform(-180, 180, DISTINCT).round(6),
        "items": generator.integers(1, 20, DISTINCT),
        "rating": generator.choice(["", "1.5", "3.0", "4.5"], DISTINCT),
        "product": [f"sku-{number:x}" for number in generator.integers(2**32, size=DISTINCT)],
        "seconds": generator.integers(1_600_000_000, 1_700_000_000, DISTINCT),
        "channel": generator.choice(["web", "store", "phone"], DISTINCT),
    }
    rows = (",".join(map(str, row)) + "\n" for row in zip(*columns.values()))
    return (",".join(columns) + "\n").encode(), "".join(rows).encode()


def prepare(folder, photos):
    header, rows = table_text()
    with (folder / "table.csv").open("wb") as file:
        file.writelines([header, *[rows] * REPEATS])


workload = Workload("csv", prepare)


@workload.entrant("pipeline")
def ours(folder):
    import pipeline

    dataset = pipeline.read_csv(folder / "table.csv").batch(BATCH)
    return lambda: dataset


def in_batches(blocks):
    """Whole columns are converted at once and then sliced, which is the faster order."""
    rest = None
    for block in blocks:
        columns = dict(zip(block.schema.names, (c.to_numpy(zero_copy_only=False) for c in block)))
        start = 0 if rest is None else min(BATCH - len(rest["amount"]), len(block))
        if rest is not None:
            rest = {
                name: np.concatenate([rest[name], own[:start]]) for name, own in columns.items()
            }
            if len(rest["amount"]) < BATCH:
                continue
            yield rest
        end = len(block) - (len(block) - start) % BATCH
        for at in range(start, end, BATCH):
            yield {name: own[at : at + BATCH] for name, own in columns.items()}
        rest = {name: own[end:] for name, own in columns.items()}
    if rest is not None and len(rest["amount"]):
        yield rest


@workload.entrant("PyArrow, streaming", needs="pyarrow")
def arrow_streaming(folder):
    import pyarrow.csv

    def one_pass():
        yield from in_batches(pyarrow.csv.open_csv(folder / "table.csv"))

    return one_pass


@workload.entrant("PyArrow, all at once", needs="pyarrow")
def arrow_whole(folder):
    import pyarrow.csv

    def one_pass():
        yield from in_batches(pyarrow.csv.read_csv(folder / "table.csv").to_batches())

    return one_pass


@workload.entrant("tf.data", needs="tensorflow", share=1 / REPEATS)
def tf_data(folder):
    import tensorflow as tf

    real, whole = tf.constant([np.nan], tf.float64), tf.int64
    kinds = [real, whole, tf.string, real, real, whole, real, tf.string, whole, tf.string]
    dataset = tf.data.experimental.make_csv_dataset(
        str(folder / "table.csv"), BATCH, column_defaults=kinds, num_epochs=1, shuffle=False
    )
    return lambda: dataset.take(DISTINCT // BATCH)
