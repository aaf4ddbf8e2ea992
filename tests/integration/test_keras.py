"""A process has one Keras backend, so each runs keras_checks.py in a process of its own."""

import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT


@pytest.mark.parametrize("backend", ["jax", "tensorflow", "torch"])
def test_keras_on(backend):
    command = [sys.executable, "-m", "pytest", "--tb=short", "tests/integration/keras_checks.py"]
    environment = os.environ | {"KERAS_BACKEND": backend}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
