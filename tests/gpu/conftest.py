import os

import pytest

from tests.gpu import DEVICE

os.environ.update(JAX_PLATFORMS=DEVICE, XLA_PYTHON_CLIENT_PREALLOCATE="false")
# Nothing asks a cloud or a hub about anything.
os.environ.update(TPU_SKIP_MDS_QUERY="1", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")


@pytest.fixture(scope="session")
def full_size_photos(tmp_path_factory):
    """Four batches of 256, or on the CPU one, of those in PIPELINE_TEST_PHOTOS or of drawn ones."""
    from bench import photos

    jpegs = photos.read(os.environ.get("PIPELINE_TEST_PHOTOS"))
    root = tmp_path_factory.mktemp("full-size")
    for number in range(256 if DEVICE == "cpu" else 1024):
        (folder := root / str(number % 10)).mkdir(exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(jpegs[number % len(jpegs)])
    return root
