import gc
import os
import runpy
import sys
import time

import pytest

# Wider than most test machines, so that races have a chance to show.
os.environ["PIPELINE_THREADS"] = "8"

import pipeline
import pipeline._compiler.frontend.rules  # its modules hold constants, which would count as leaks
from pipeline._compiler.ir import verifier
from pipeline._runtime.core import native
from tests.vectors import VECTOR_BITS

verifier.enabled = True

# Not in `__init__.py`, which installs that have no pytest import too.
pytest.register_assert_rewrite("tests.helpers")


def pytest_collection_finish():
    """The leak checks collect often, and need not look at the modules again each time."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory):
    from tests.helpers import write_photo_folder

    return write_photo_folder(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    from tests.helpers import ROOT

    folder = tmp_path_factory.mktemp("samples")
    runpy.run_path(str(ROOT / "examples/sample_data.py"))["main"](folder)
    return folder


@pytest.fixture
def samples(sample_folder, monkeypatch):
    """Works among the files that the manual's examples read."""
    monkeypatch.chdir(sample_folder)


@pytest.fixture(scope="session", autouse=True)
def own_cache_folder(tmp_path_factory):
    os.environ["PIPELINE_CACHE_DIR"] = str(tmp_path_factory.mktemp("user-cache"))


@pytest.fixture(autouse=True)
def no_global_seed():
    yield
    pipeline.random.set_seed(None)


@pytest.fixture(params=VECTOR_BITS.values(), ids=list(VECTOR_BITS))
def cpu_variant(request):
    native.limit_vectors(request.param)
    yield
    native.limit_vectors(512)


@pytest.fixture
def no_leaks():
    def settled_count():
        gc.collect()
        native.live_buffers()  # drops Python objects, which may hold more buffers
        gc.collect()
        return native.live_buffers()

    before = settled_count()
    yield
    deadline = time.monotonic() + 10
    while (now := settled_count()) > before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert now <= before


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def no_framework_unless_asked(request):
    """`make test` must need no framework, even where they are installed."""
    yield
    if all(item.path.parent.name == "tests" for item in request.session.items):
        assert not {"jax", "keras", "ray", "tensorflow", "torch"} & sys.modules.keys()
