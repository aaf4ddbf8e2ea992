"""Earlier releases' states open in a loader, and in a dataset that runs on Ray."""

import pytest

from tests import golden
from tests.golden import PIPELINES, build, digest
from tests.golden.pipelines import DISTRIBUTED
from tests.helpers import resumed

RECORDS = golden.recorded()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return golden.unpack(tmp_path_factory.mktemp("golden"))


@pytest.mark.filterwarnings("ignore:every rank runs")
@pytest.mark.parametrize("name", PIPELINES)
def test_a_recorded_loader_state_resumes(name, root):
    loader = build(name, root).as_torch(shard=golden.SHARE)
    loader.load_state_dict(RECORDS[name]["loader state"])
    assert digest(loader) == RECORDS[name]["after loader state"]


@pytest.mark.parametrize("name", DISTRIBUTED)
def test_a_recorded_state_resumes_on_ray(name, root, cluster):
    record = RECORDS[name]["on Ray"]
    rest = resumed(build(name, root).distribute(2), record["state"])
    assert digest(rest) == record["after state"]
