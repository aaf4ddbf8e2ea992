"""What earlier releases gave and stored, for a pipeline with each kind of node.

`inputs.zip` holds the files that the pipelines read, `stored.zip` a cache, a snapshot and a saved
dataset of each, and `recorded.json` the states and the digests of the elements.
"""

import hashlib
import json
import os
import zipfile
from pathlib import Path

import pipeline
from tests.golden.pipelines import PIPELINES
from tests.helpers import comparable

FOLDER = Path(__file__).parent
RECORDED = FOLDER / "recorded.json"
#: A cache's fingerprint covers its files' times, and the bytecode of one Python.
FILE_TIME, RECORDING_PYTHON = 1_700_000_000, (3, 11)
#: Of the elements, or of the steps, before a state is saved.
STEPS = 2
SHARE = (1, 2)


def recorded():
    return json.loads(RECORDED.read_text())


def unpack(root):
    for name in ("inputs.zip", "stored.zip"):
        if (FOLDER / name).exists():
            with zipfile.ZipFile(FOLDER / name) as archive:
                archive.extractall(root)
    for path in root.rglob("*"):
        os.utime(path, (FILE_TIME, FILE_TIME))
    return root


def build(name, root, seed=0):
    pipeline.random.set_seed(seed)
    return PIPELINES[name](root / "inputs")


def cached(dataset, root, name):
    return dataset.cache(root / "caches" / name, freeze=True)


def snapshotted(dataset, root, name):
    return dataset.snapshot(root / "snapshots" / name, freeze=True)


def digest(elements):
    rows = [comparable(element) for element in elements]
    return f"{len(rows)}:{hashlib.sha256(repr(rows).encode()).hexdigest()[:16]}"
