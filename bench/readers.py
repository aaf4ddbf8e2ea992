"""Each reader's time and memory at one size, and at ten times its rows, columns and files.

python -m bench.readers [READER...]
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import wave
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
from PIL import Image

import pipeline
from bench.measure import peak_bytes
from pipeline import Dataset

ROUNDS, BATCH, BUDGET = 3, 100, 32 << 20
AXES = ("rows", "columns", "files")


class Size(NamedTuple):
    rows: int  # in each file
    columns: int
    files: int


class Reader(NamedTuple):
    usual: Size
    write: Callable[[Path, Size], None]
    read: Callable[[Path, Size], Dataset]


def _table(size: Size) -> Any:
    """Whole numbers, fractions and words, in turn."""
    numbers = np.random.default_rng(0).integers(10**6, size=(size.columns, size.rows))
    kinds = (np.asarray, lambda own: own / 100, lambda own: np.char.add("w", own.astype(str)))
    return pa.table({f"c{at}": kinds[at % 3](own) for at, own in enumerate(numbers)})


def _rows(size: Size) -> Iterator[dict[str, Any]]:
    return (row for batch in _table(size).to_batches(1000) for row in batch.to_pylist())


def _write_csv(path: Path, size: Size) -> None:
    pyarrow.csv.write_csv(_table(size), path)


def _write_lines(path: Path, size: Size) -> None:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in _rows(size))


def _write_array(path: Path, size: Size) -> None:
    path.write_text("[" + ",\n".join(map(json.dumps, _rows(size))) + "]")


def _write_parquet(path: Path, size: Size) -> None:
    pyarrow.parquet.write_table(_table(size), path)


def _write_bytes(path: Path, size: Size) -> None:
    path.write_bytes((b"x" * (size.columns - 1) + b"\n") * size.rows)


def _write_examples(path: Path, size: Size) -> None:
    record = pipeline.io.encode_example({f"c{at}": at for at in range(size.columns)})
    with pipeline.io.TFRecordWriter(path) as writer:
        for _ in range(size.rows):
            writer.write(record)


def _write_tar(path: Path, size: Size) -> None:
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for row, column in np.ndindex(size.rows, size.columns):
            member = tarfile.TarInfo(f"{row}.c{column}")
            member.size = 500
            archive.addfile(member, io.BytesIO(bytes(member.size)))


def _shards(write: Callable[[Path, Size], None], folder: Path, size: Size) -> None:
    write(folder / "part-0", size)
    for number in range(1, size.files):
        os.link(folder / "part-0", folder / f"part-{number}")


def _write_tfds(folder: Path, size: Size) -> None:
    _shards(_write_examples, folder, size)
    for number in range(size.files):
        (folder / f"part-{number}").rename(folder / f"part-{number:05}")
    split = {"name": "train", "shardLengths": [size.rows] * size.files}
    info = {"name": "part", "splits": [split | {"filepathTemplate": "{DATASET}-{SHARD_INDEX}"}]}
    columns = {f"c{at}": {"tensor": {"dtype": "int64"}} for at in range(size.columns)}
    features = {"pythonClassName": "FeaturesDict", "featuresDict": {"features": columns}}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    (folder / "features.json").write_text(json.dumps(features))


def _write_png(path: Path, size: Size) -> None:
    noise = np.random.default_rng(0).integers(256, size=(32, size.columns, 3), dtype=np.uint8)
    Image.fromarray(noise).save(path)


def _write_wav(path: Path, size: Size) -> None:
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(bytes(2 * size.columns))


def _write_text(path: Path, size: Size) -> None:
    path.write_text("x" * size.columns)


def _classes(write: Callable[[Path, Size], None], suffix: str, folder: Path, size: Size) -> None:
    """A class folder stands for a file, and each file in it for a row."""
    for label in range(size.files):
        (own := folder / str(label)).mkdir()
        write(own / f"0{suffix}", size)
        for number in range(1, size.rows):
            os.link(own / f"0{suffix}", own / f"{number}{suffix}")


def _sharded(usual: Size, write: Callable[..., None], read: Callable[..., Dataset]) -> Reader:
    return Reader(usual, partial(_shards, write), lambda folder, size: read(f"{folder}/*", size))


def _plain(read: Callable[[Any], Dataset]) -> Callable[[Any, Size], Dataset]:
    return lambda files, size: read(files)


def _read_tuples(files: str, size: Size) -> Dataset:
    defaults = [(0, 0.0, "")[at % 3] for at in range(size.columns)]
    return pipeline.CsvDataset(files, defaults, header=True)


def _read_fixed(files: str, size: Size) -> Dataset:
    return pipeline.FixedLengthRecordDataset(files, size.columns)


def _read_examples(files: str, size: Size) -> Dataset:
    features = {f"c{at}": pipeline.io.FixedLenFeature((), np.int64) for at in range(size.columns)}
    return pipeline.TFRecordDataset(files).map(
        lambda record: pipeline.io.parse_single_example(record, features)
    )


def _read_images(folder: Path) -> Dataset:
    return pipeline.image_folder(folder).map(lambda data, _: pipeline.io.decode_image(data))


def _read_sounds(folder: Path) -> Dataset:
    return pipeline.audio_folder(folder).map(lambda data, _: pipeline.audio.decode_wav(data)[0])


_TABLE, _WIDE, _TEXT = Size(50_000, 12, 4), Size(600, 500, 2), Size(100_000, 100, 4)
READERS = {
    "read_csv": _sharded(_TABLE, _write_csv, _plain(pipeline.read_csv)),
    "read_csv, wide": _sharded(_WIDE, _write_csv, _plain(pipeline.read_csv)),
    "CsvDataset": _sharded(_TABLE, _write_csv, _read_tuples),
    "read_jsonl": _sharded(_TABLE, _write_lines, _plain(pipeline.read_jsonl)),
    "read_jsonl, wide": _sharded(_WIDE, _write_lines, _plain(pipeline.read_jsonl)),
    "read_jsonl, an array": _sharded(_TABLE, _write_array, _plain(pipeline.read_jsonl)),
    "read_parquet": _sharded(_TABLE, _write_parquet, _plain(pipeline.read_parquet)),
    "read_parquet, wide": _sharded(_WIDE, _write_parquet, _plain(pipeline.read_parquet)),
    "TextLineDataset": _sharded(_TEXT, _write_bytes, _plain(pipeline.TextLineDataset)),
    "FixedLengthRecordDataset": _sharded(_TEXT, _write_bytes, _read_fixed),
    "TFRecordDataset": _sharded(Size(10_000, 50, 4), _write_examples, _read_examples),
    "read_tfds": Reader(
        Size(10_000, 50, 4), _write_tfds, _plain(partial(pipeline.read_tfds, split="train"))
    ),
    "read_tar": _sharded(Size(2000, 10, 4), _write_tar, _plain(pipeline.read_tar)),
    "image_folder": Reader(
        Size(500, 32, 10), partial(_classes, _write_png, ".png"), _plain(_read_images)
    ),
    "audio_folder": Reader(
        Size(500, 4000, 10), partial(_classes, _write_wav, ".wav"), _plain(_read_sounds)
    ),
    "text_folder": Reader(
        Size(500, 1000, 10), partial(_classes, _write_text, ".txt"), _plain(pipeline.text_folder)
    ),
}


def _measure(name: str, folder: Path, size: Size) -> tuple[float, float, float]:
    """CPU seconds, wall seconds and MiB, from building the dataset to its last batch."""
    pa.array([0]).to_numpy()  # PyArrow imports and sets up much on its first use
    held, cpu, start = peak_bytes(), time.process_time(), time.perf_counter()
    dataset = READERS[name].read(folder, size).batch(BATCH)
    count = sum(1 for _ in dataset.with_options(pipeline.Options(ram_budget=BUDGET)))
    assert count == -(-size.rows * size.files // BATCH)
    return time.process_time() - cpu, time.perf_counter() - start, (peak_bytes() - held) / 2**20


def _cell(name: str, size: Size) -> str:
    with tempfile.TemporaryDirectory() as folder:
        READERS[name].write(Path(folder), size)
        command = [sys.executable, "-m", __spec__.name, "--measure", name, folder, *map(str, size)]
        rounds = [json.loads(subprocess.check_output(command)) for _ in range(ROUNDS)]
    return "{:.2f} / {:.2f} / {:.0f}".format(*np.median(rounds, axis=0))


def main(names: list[str]) -> None:
    print("Each cell is CPU seconds / wall seconds / MiB.\n")
    print("| reader | rows, columns, files | usual |", *(f"10x {axis} |" for axis in AXES))
    print("|---|---|--:|--:|--:|--:|")
    for name in names or READERS:
        usual = READERS[name].usual
        sizes = [usual, *(usual._replace(**{axis: 10 * getattr(usual, axis)}) for axis in AXES)]
        cells = " | ".join(_cell(name, size) for size in sizes)
        print(f"| {name} | {', '.join(map(str, usual))} | {cells} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(_measure(sys.argv[2], Path(sys.argv[3]), Size(*map(int, sys.argv[4:])))))
    else:
        main(sys.argv[1:])
