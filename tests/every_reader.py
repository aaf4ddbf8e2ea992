"""Small files for each reader, and how to read them under a folder or a URL."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import pipeline

from .helpers import tar_of, wav_of, write_photo_folder

READERS = {
    "tfrecord": lambda root, **how: pipeline.TFRecordDataset(f"{root}/*.tfrecord", **how),
    "lines": lambda root, **how: pipeline.TextLineDataset(f"{root}/{{0..2}}.csv", **how),
    "fixed": lambda root, **how: pipeline.FixedLengthRecordDataset(
        f"{root}/*.bin", 30_000, 5, **how
    ),
    "tuples": lambda root, **how: pipeline.CsvDataset(f"{root}/*.csv", [0, ""], header=True, **how),
    "csv": lambda root, **how: pipeline.read_csv(f"{root}/*.csv", **how),
    "jsonl": lambda root, **how: pipeline.read_jsonl(f"{root}/*.jsonl", **how),
    "parquet": lambda root, **how: pipeline.read_parquet(f"{root}/tables/", **how),
    "tar": lambda root, **how: pipeline.read_tar(f"{root}/*.tar", **how),
    "images": lambda root, **how: pipeline.image_folder(f"{root}/images", skip_invalid=True, **how),
    "sounds": lambda root, **how: pipeline.audio_folder(f"{root}/mixed", **how),
    "texts": lambda root, **how: pipeline.text_folder(f"{root}/mix*", classes=["b", "é a"], **how),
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
