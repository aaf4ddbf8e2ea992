"""Tests against real frameworks, and on public files that are kept outside the project."""

import os
import shutil
from pathlib import Path

import pytest

from pipeline._frameworks.common.epoch import LoaderIterator
from pipeline._runtime.core.export import Buffer
from pipeline._runtime.core.structure import flatten
from pipeline._runtime.iterators.cursor import Cursor
from tests.helpers import ROOT

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Or JAX would ask a cloud's metadata server about TPUs.
os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4", TPU_SKIP_MDS_QUERY="1")
# Ray reports nothing, and keeps to loopback.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
os.environ["RAY_worker_niceness"] = "0"  # noqa: SIM112 - or a busy machine starves its actors
QUICK_TO_NOTICE = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}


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

    monkeypatch.setattr(LoaderIterator, "__next__", recording)
    return found


@pytest.fixture(scope="session")
def s3_options(tmp_path_factory):
    from tests.integration.s3_server import serving

    program = shutil.which("weed") or shutil.which(ROOT / "build/seaweedfs/bin/weed")
    if program is None:
        pytest.skip("there is no SeaweedFS; `make test-integration` installs it")
    with serving(program, tmp_path_factory.mktemp("s3")) as options:
        yield options


@pytest.fixture(scope="module")
def cluster():
    """The head has no CPU, so the actors are on the two other nodes."""
    import ray
    from ray.cluster_utils import Cluster

    head = {"num_cpus": 0, "include_dashboard": False, "_system_config": QUICK_TO_NOTICE}
    nodes = Cluster(initialize_head=True, head_node_args=head | {"node_ip_address": "127.0.0.1"})
    for _ in range(2):
        add_node(nodes)
    ray.init(nodes.address, _node_ip_address="127.0.0.1", log_to_driver=False)
    yield nodes
    ray.shutdown()
    nodes.shutdown()


def add_node(nodes):
    nodes.add_node(num_cpus=1, node_ip_address="127.0.0.1", object_store_memory=200 << 20)
