"""The photo data that workloads share: TFRecord shards, and the same JPEGs as loose files."""

import io
import os
from itertools import accumulate
from pathlib import Path

import numpy as np

from bench import tfrecords

SHARDS, RECORDS, CLASSES = 8, 3200, 1000
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def drawn(count: int = 50) -> list[bytes]:
    """Noise at several scales, which compresses about as a photograph does."""
    from PIL import Image

    random = np.random.default_rng(0)
    jpegs = []
    for _ in range(count):
        grids = (random.integers(0, 256, (n * 3 // 4, n, 3), np.uint8) for n in (4, 16, 64, 256))
        layers = [
            Image.fromarray(grid).resize((500, 375), Image.Resampling.BICUBIC) for grid in grids
        ]
        mixed = np.average(np.array(layers), axis=0, weights=[4, 3, 2, 1]).astype(np.uint8)
        Image.fromarray(mixed).save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
        jpegs.append(file.getvalue())
    return jpegs


def _numbered(jpeg: bytes, number: int) -> bytes:
    """With a comment of its own, so that no loader can recognise a photo that is used again."""
    return jpeg[:2] + b"\xff\xfe\x00\x0a" + b"%08d" % number + jpeg[2:]


def read(photos: Path | str | None) -> list[bytes]:
    """The JPEGs under a folder, or without one, drawn ones."""
    found = sorted(Path(photos).rglob("*")) if photos else []
    jpegs = [path.read_bytes() for path in found if path.suffix.lower() in (".jpg", ".jpeg")]
    if photos and not jpegs:
        raise SystemExit(f"there is no JPEG in {photos}")
    return jpegs or drawn()


def prepare(folder: Path, photos: Path | None) -> None:
    jpegs = read(photos)
    # Wider machines get a longer pass, so that starting up stays a small part of it.
    count = RECORDS * max(1, CORES // 4)
    for shard in range(SHARDS):
        records = []
        for row in range(shard * count // SHARDS, (shard + 1) * count // SHARDS):
            which = row % len(jpegs)
            jpeg = _numbered(jpegs[which], row)
            records.append(tfrecords.example({"image": [jpeg], "label": [which % CLASSES]}))
            (folder / f"{row}-{which % CLASSES}.jpg").write_bytes(jpeg)
        tfrecords.write(folder / f"{shard}.tfrecord", records)
        sizes = [len(record) + 16 for record in records]
        index = (f"{start} {size}\n" for start, size in zip(accumulate(sizes, initial=0), sizes))
        (folder / f"{shard}.index").write_text("".join(index))


def shards(folder: Path, suffix: str = "tfrecord") -> list[str]:
    return [str(folder / f"{shard}.{suffix}") for shard in range(SHARDS)]


def loose(folder: Path) -> list[tuple[str, int]]:
    """For peers that cannot read TFRecords, and so are spared the parsing and the checksums."""
    return [(str(path), int(path.stem.split("-")[1])) for path in sorted(folder.glob("*.jpg"))]
