"""Whether a file ten times larger takes ten times as long, and no more memory.

`python -m bench.scaling` reads each format at two sizes, each time in a fresh process.
"""

import gzip
import io
import json
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import pipeline
from bench.measure import peak_bytes
from bench.webserver import Server
from bench.workloads.csv import table_text

COPIES, ROUNDS = 10, 3
READERS = {
    "csv": pipeline.read_csv,
    "csv.gz": pipeline.read_csv,
    "jsonl": pipeline.read_jsonl,
    "parquet": pipeline.read_parquet,
    "parquet in one row group": pipeline.read_parquet,
    "txt": pipeline.TextLineDataset,
    "tfrecord": pipeline.TFRecordDataset,
    "tfrecord over HTTP": pipeline.TFRecordDataset,
    "tar": pipeline.read_tar,
}


def _start_and_unit(suffix: str, scratch: Path) -> tuple[bytes, bytes]:
    """A file is the first, and then copies of the second."""
    header, rows = table_text()
    pieces = [rows[at : at + 1000] for at in range(0, len(rows), 1000)]
    if suffix == "csv.gz":
        return gzip.compress(header), gzip.compress(rows)
    if suffix == "jsonl":
        listed = pyarrow.csv.read_csv(io.BytesIO(header + rows))[: 2**16].to_pylist()
        return b"", "".join(json.dumps(row) + "\n" for row in listed).encode()
    if suffix == "tfrecord":
        with pipeline.io.TFRecordWriter(scratch) as writer:
            for piece in pieces * 4:
                writer.write(piece)
        return b"", scratch.read_bytes()
    if suffix == "tar":
        with tarfile.open(scratch, "w") as archive:
            for number, piece in enumerate(pieces):
                (member := tarfile.TarInfo(f"{number}.txt")).size = len(piece)
                archive.addfile(member, io.BytesIO(piece))
        return b"", scratch.read_bytes()
    return header, rows


def _write(path: Path, name: str, copies: int) -> None:
    start, unit = _start_and_unit(name.split()[0], path)
    if name.startswith("parquet"):
        table = pa.concat_tables([pyarrow.csv.read_csv(io.BytesIO(start + unit))] * copies)
        pyarrow.parquet.write_table(table, path, len(table) if "one" in name else None)
        return
    with path.open("wb") as file:
        file.writelines([start, *[unit] * copies])


def _read_here(name: str, path: str) -> None:
    dataset, began = READERS[name](path).batch(1024), time.perf_counter()
    for _ in dataset:
        pass
    print(time.perf_counter() - began, peak_bytes())


def _medians(name: str, path: Path) -> list[float]:
    with Server(path.parent) if "HTTP" in name else nullcontext() as server:
        where = f"{server.url}/{path.name}" if server else str(path)
        command = [sys.executable, "-m", "bench.scaling", name, where]
        runs = [list(map(float, subprocess.check_output(command).split())) for _ in range(ROUNDS)]
    return [path.stat().st_size / 1e6, *map(statistics.median, zip(*runs))]


def main() -> None:
    print("| format | file MB | seconds | times as long | peak MB |\n|---|--:|--:|--:|--:|")
    for name in READERS:
        with tempfile.TemporaryDirectory() as folder:
            figures = []
            for copies in (COPIES, 10 * COPIES):
                _write(path := Path(folder, "data"), name, copies)
                figures.append(_medians(name, path))
        (size, seconds, peak), (large, longer, higher) = figures
        print(
            f"| {name} | {size:,.0f}, {large:,.0f} | {seconds:.2f}, {longer:.1f} | "
            f"{longer / seconds:.1f} | {peak / 1e6:.0f}, {higher / 1e6:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    _read_here(*sys.argv[1:]) if sys.argv[1:] else main()
