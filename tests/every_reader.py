"""Small files for each reader, and how to read them under a folder or a URL."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pipeline
from tests.helpers import tar_of, wav_of, write_photo_folder


def _reading(reader, pattern, *arguments, **settings):
    """`end` is the rest of a chain of URLs."""
    return lambda root, end="", **how: reader(
        f"{root}/{pattern}{end}", *arguments, **settings, **how
    )


READERS = {
    "tfrecord": _reading(pipeline.TFRecordDataset, "*.tfrecord"),
    "lines": _reading(pipeline.TextLineDataset, "{0..2}.csv"),
    "fixed": _reading(pipeline.FixedLengthRecordDataset, "*.bin", 30_000, 5),
    "tuples": _reading(pipeline.CsvDataset, "*.csv", [0, ""], header=True),
    "csv": _reading(pipeline.read_csv, "*.csv"),
    "jsonl": _reading(pipeline.read_jsonl, "*.jsonl"),
    "parquet": _reading(pipeline.read_parquet, "tables/"),
    "tar": _reading(pipeline.read_tar, "*.tar"),
    "images": _reading(pipeline.image_folder, "images", skip_invalid=True),
    "sounds": _reading(pipeline.audio_folder, "mixed"),
    "texts": _reading(pipeline.text_folder, "mix*", classes=["b", "é a"]),
}


def write_files(root):
    """Three of each kind: plain, gzip and zstd. Some have several blocks of a download."""
    noise = np.random.default_rng(0)
    for folder in ("images", "tables", "mixed/é a", "mixed/b"):
        (root / folder).mkdir(parents=True)
    write_photo_folder(root / "images", each=2)
    packers = (bytes, gzip.compress, lambda data: pa.compress(data, "zstd", asbytes=True))
    for number, pack in enumerate(packers):
        rows = [{"id": 3 * number + at, "text": noise.bytes(15_000).hex()} for at in range(3)]
        with pipeline.io.TFRecordWriter(root / f"{number}.tfrecord") as writer:
            for row in rows:
                writer.write(pipeline.io.encode_example(row))
        contents = {
            "tfrecord": (root / f"{number}.tfrecord").read_bytes(),
            "bin": noise.bytes(90_005),
            "csv": ("id,text\n" + "".join("{id},{text}\n".format(**row) for row in rows)).encode(),
            "jsonl": "\n".join(map(json.dumps, rows)).encode("utf-16"),
            "tar": tar_of({f"{row['id']}.txt": row["text"].encode() for row in rows}),
        }
        for suffix, data in contents.items():
            (root / f"{number}.{suffix}").write_bytes(pack(data))
        pq.write_table(
            pa.Table.from_pylist(rows), root / f"tables/{number}.parquet", row_group_size=2
        )
        for name in ("é a", "b"):
            (root / "mixed" / name / f"{number}.txt").write_text(name * number)
            (root / "mixed" / name / f"{number}.wav").write_bytes(wav_of(noise.bytes(20)))
    return root
