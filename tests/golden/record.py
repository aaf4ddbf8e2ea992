"""`make golden` records the pipelines that are new, and a test case for each new kind of node.

Given NAMES, it records their elements again, after a change that the changelog describes. What an
earlier release stored is never written again. It needs torch and Ray.
"""

import json
import os
import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import ray

import pipeline
from tests.cases import CASES
from tests.golden import (
    CASE,
    FOLDER,
    PIPELINES,
    RECORDED,
    SHARE,
    STEPS,
    build,
    cached,
    digest,
    kinds_in,
    recorded,
    snapshotted,
    unpack,
    unrecorded_kinds,
)
from tests.golden.pipelines import DISTRIBUTED
from tests.helpers import encoded, picture, tar_of, wav_of


def write_inputs(root):
    for folder in ("photos", "texts", "sounds"):
        for name in ("ant", "bee"):
            (root / folder / name).mkdir(parents=True)
    for number, letter in enumerate("abcd"):
        rows = [{"id": 4 * number + at, "size": at / 4, "word": f"{letter}{at}"} for at in range(4)]
        lines = {
            "txt": [row["word"] for row in rows],
            "csv": ["id,size,word", *("{id},{size},{word}".format(**row) for row in rows)],
            "jsonl": map(json.dumps, rows),
        }
        for suffix, texts in lines.items():
            (root / f"{letter}.{suffix}").write_text("".join(f"{text}\n" for text in texts))
        pq.write_table(pa.Table.from_pylist(rows), root / f"{letter}.parquet", row_group_size=3)
        members = {f"{row['id']}.txt": row["word"].encode() for row in rows}
        (root / f"{letter}.tar").write_bytes(tar_of(members))
        with pipeline.io.TFRecordWriter(root / f"{letter}.tfrecord") as writer:
            for row in rows:
                writer.write(pipeline.io.encode_example(row))
        for label, name in enumerate(("ant", "bee")):
            pixels = picture(16 + number, 20, seed=2 * number + label)
            (root / "photos" / name / f"{letter}.jpg").write_bytes(encoded(pixels))
            (root / "texts" / name / f"{letter}.txt").write_text(f"{name} {letter}\n")
            sound = np.arange(number, number + 4 + label, dtype="<i2").tobytes()
            (root / "sounds" / name / f"{letter}.wav").write_bytes(wav_of(sound))
    pipeline.Dataset.range(12).map(lambda x: {"x": x, "twice": np.stack([x, x])}).save(
        root / "saved"
    )


def add_to_archive(name, root, folders):
    with zipfile.ZipFile(FOLDER / name, "a", zipfile.ZIP_DEFLATED) as archive:
        known = set(archive.namelist())
        for path in sorted(path for folder in folders for path in (root / folder).rglob("*")):
            if path.is_file() and (member := str(path.relative_to(root))) not in known:
                archive.write(path, member)


def state_after_steps(source):
    steps = iter(source)
    assert len(list(islice(steps, STEPS))) == STEPS
    return (steps if isinstance(source, pipeline.Dataset) else source).state_dict()


def stored_by(name, root):
    build(name, root).save(root / "saved" / name)
    return {
        "state": state_after_steps(build(name, root)),
        "loader state": state_after_steps(build(name, root).as_torch(shard=SHARE)),
        "cache": digest(cached(build(name, root), root, name)),
        "snapshot": digest(snapshotted(build(name, root), root, name)),
        "saved": digest(pipeline.Dataset.load(root / "saved" / name)),
    }


def elements_of(name, root):
    dataset, loader = build(name, root), build(name, root).as_torch(shard=SHARE)
    first, second, steps = list(dataset), list(dataset), list(loader)
    return {
        "epochs": [digest(first), digest(second)],
        "after state": digest(first[STEPS:]),
        "after loader state": digest(steps[STEPS:]),
    }


def on_ray(name, root):
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(include_dashboard=False, _node_ip_address="127.0.0.1", ignore_reinit_error=True)
    return {
        "state": state_after_steps(build(name, root).distribute(2)),
        "after state": digest(list(build(name, root).distribute(2))[STEPS:]),
    }


def add_cases_of_new_kinds(root):
    missing = unrecorded_kinds(root)
    for name, case in CASES.items() if missing else ():
        with suppress(OSError, ValueError):  # it reads files that are not among the inputs
            dataset = case.build(root / "inputs")
            if kinds_in(dataset) & missing and len(list(islice(dataset, 9))) >= 2 * STEPS:
                PIPELINES[CASE + name], missing = case.build, missing - kinds_in(dataset)
    if missing:
        sys.exit(
            f"tests/cases.py needs a row of {2 * STEPS} or more elements for each of {missing}"
        )


def main(again):
    records = recorded() if RECORDED.exists() else {}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if not (FOLDER / "inputs.zip").exists():
            write_inputs(root / "inputs")
            add_to_archive("inputs.zip", root, ["inputs"])
        add_cases_of_new_kinds(unpack(root))
        for name in PIPELINES:
            if name not in records:
                records[name] = stored_by(name, root) | elements_of(name, root)
            elif name in again:
                records[name] |= elements_of(name, root)
        for name in DISTRIBUTED:
            if "on Ray" not in records[name]:
                records[name]["on Ray"] = on_ray(name, root)
        add_to_archive("stored.zip", root, ["caches", "snapshots", "saved"])
    lines = (f"{json.dumps(name)}: {json.dumps(record)}" for name, record in records.items())
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:])
