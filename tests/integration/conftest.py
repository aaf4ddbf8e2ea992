"""Tests against real frameworks, and on public files that are kept outside the project."""

import os
from pathlib import Path

import pytest

from pipeline._feed.passes import AdapterPass
from pipeline._runtime.cursor import Cursor
from pipeline._runtime.export import Buffer
from pipeline._runtime.structure import flatten

from ..helpers import ROOT

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")
# Or JAX would ask a cloud's metadata server about TPUs.
os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4", TPU_SKIP_MDS_QUERY="1")
# Ray reports nothing, and keeps to loopback.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 - or a busy machine starves its actors


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("PIPELINE_TEST_DATA", ROOT.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"there is no {folder}; set PIPELINE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def tf():
    import tensorflow

    return tensorflow


@pytest.fixture
def addresses(monkeypatch):
    """Of each array that a pass hands to an adapter, all of which lie in the pool's memory."""
    found = []

    def recording(self):
        element = Cursor.__next__(self)
        assert all(type(leaf.base) is Buffer for leaf in flatten(element)[1])
        found.extend(leaf.ctypes.data for leaf in flatten(element)[1])
        return element

    monkeypatch.setattr(AdapterPass, "__next__", recording)
    return found
