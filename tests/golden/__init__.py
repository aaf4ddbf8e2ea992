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
from pipeline._plan.logical.node import Node
from tests.cases import CASES
from tests.golden import pipelines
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


#: A new kind of node is recorded from its row in `tests/cases.py`, under this prefix.
CASE = "case "
PIPELINES = pipelines.PIPELINES | {
    name: CASES[name.removeprefix(CASE)].build for name in recorded() if name.startswith(CASE)
}


def kinds_in(dataset):
    return {kind for node in dataset._traced_node.walk() for kind in type(node).__mro__}


def unrecorded_kinds(root):
    def kinds_under(kind):
        return {kind}.union(*map(kinds_under, kind.__subclasses__()))

    # First, since building imports the kinds.
    known = [kinds_in(build(name, root)) for name in PIPELINES]
    missing = kinds_under(Node).difference(*known)
    inside_interleave = {"ArgumentRange", "ArgumentSlices", "ArgumentSource"}
    made_by_the_tests = {"FileCache", "Save", "RankShard", "Cast", "Distributed", "Partition"}
    made_by_the_tests |= {"VirtualShard", "RoundRobin", "RunShard", "CountTokens"}
    return {kind for kind in missing if kind.__name__ not in inside_interleave | made_by_the_tests}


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
