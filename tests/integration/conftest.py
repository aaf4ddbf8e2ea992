"""Tests against real frameworks, and on public files that are kept outside the project."""

import os
from pathlib import Path

import pytest

from ..helpers import ROOT

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("NO_GCE_CHECK", "true")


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
