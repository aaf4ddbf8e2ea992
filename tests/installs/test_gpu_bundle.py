"""The bundle runs away from the checkout, with no network. `make test-installs` builds it first."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(ROOT / "dist/gpu-bundle", tmp_path / "bundle")


def check(bundle, *parts):
    command = [sys.executable, "check.py", "--device", "cpu", *parts]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--net", *command],
        cwd=bundle,
        capture_output=True,
        text=True,
    )
    assert (bundle / "report.json").exists(), done.stderr
    return done, json.loads((bundle / "report.json").read_text())["parts"]


def test_every_part_that_needs_no_gpu_passes(bundle):
    done, parts = check(bundle)
    assert not done.returncode, done.stdout
    assert list(parts) == ["checksums", "dataloader", "programs", "device", "cores"]
    assert {"test_jax", "test_trainer"} <= parts["programs"]["tests"].keys()
    assert parts["cores"]["figures"]["imagenet"]["elements/s"]["1"] > 0


def test_a_skip_is_a_failure(bundle, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # under which pytest would fail it already
    skipping = "import pytest\ndef test_a(): pass\ndef test_b(): pytest.skip()\n"
    (bundle / "tests/gpu/test_programs.py").write_text(skipping)
    done, parts = check(bundle, "programs")
    assert done.returncode == 1
    assert parts["programs"]["tests"] == {"test_a": "passed", "test_b": "skipped"}
