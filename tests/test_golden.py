"""Earlier releases' states, caches and saved datasets open, and seeded elements stay the same."""

import sys

import pytest

from pipeline import Dataset
from tests import golden
from tests.golden import PIPELINES, build, digest
from tests.helpers import resumed

RECORDS = golden.recorded()
every_pipeline = pytest.mark.parametrize("name", PIPELINES)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return golden.unpack(tmp_path_factory.mktemp("golden"))


@every_pipeline
def test_seeded_epochs_are_as_recorded(name, root):
    dataset = build(name, root)
    assert [digest(dataset), digest(dataset)] == RECORDS[name]["epochs"]


@every_pipeline
def test_a_recorded_state_resumes(name, root):
    dataset, record = build(name, root, seed=1), RECORDS[name]
    assert digest(resumed(dataset, record["state"])) == record["after state"]
    assert digest(dataset) == record["epochs"][1]


@every_pipeline
def test_a_recorded_saved_dataset_loads(name, root):
    assert digest(Dataset.load(root / "saved" / name)) == RECORDS[name]["saved"]


@every_pipeline
@pytest.mark.parametrize(
    ("kind", "store"), [("cache", golden.cached), ("snapshot", golden.snapshotted)]
)
def test_a_recorded_cache_is_served(name, kind, store, root):
    dataset = store(build(name, root), root, name)
    is_served = "stored elements" in dataset.explain().splitlines()[-1]
    assert is_served or sys.version_info[:2] != golden.RECORDING_PYTHON
    assert digest(dataset) == (RECORDS[name][kind] if is_served else RECORDS[name]["epochs"][0])


def test_every_kind_of_node_is_recorded(root):
    assert not golden.unrecorded_kinds(root), "run `make golden`"
