import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

import pipeline
from tests.helpers import ROOT

pytestmark = pytest.mark.timeout(3600)

OLDEST_NUMPY = "2.0.0"
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
SDIST = f"*-{pipeline.__version__}.tar.gz"
#: What depends most on the versions of Python, NumPy and the codecs. INSTALLED_TESTS=tests is all.
SENSITIVE = (
    "tests/test_cases.py tests/test_functions.py tests/test_images.py tests/test_jpeg.py "
    "tests/test_numpy.py tests/test_stale_caches.py tests/test_text_is_bytes.py "
    "tests/test_tricky.py "
    "--deselect=tests/test_cases.py::test_a_state_from_any_position_resumes_under_any_plan"
)
THREADED = (
    "tests/test_python_stages.py tests/test_states.py tests/test_stopping.py tests/test_threads.py"
)


def run(*command, cwd=None, **settings):
    inherited = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | settings, capture_output=True, text=True
    )
    assert not done.returncode, done.stdout[-20_000:] + done.stderr[-5000:]
    return done.stdout


def built(pattern):
    (found,) = (ROOT / "dist").glob(pattern)
    return found


class Environment:
    """Beside it lies the checkout without the package, so only the installed one can be found."""

    def __init__(self, folder, python):
        self.folder, self.python = folder, folder / "venv/bin/python"
        run(python, "-m", "venv", folder / "venv")
        for name in ("bench", "docs", "examples", "tests", "tools"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("CHANGELOG.md", "README.md", "pyproject.toml"):
            shutil.copy(ROOT / name, folder)

    def install(self, *what, **settings):
        quickly = "--no-compile", "--disable-pip-version-check"
        run(self.python, "-m", "pip", "install", "--no-cache-dir", *quickly, *what, **settings)

    def report(self, photos):
        report = json.loads(
            run(self.python, "-m", "tests.installs.report", photos, cwd=self.folder)
        )
        assert Path(report["file"]).is_relative_to(self.folder / "venv")
        return report

    def run_readme(self, photos, *, with_torch):
        """Torch is borrowed from this environment, so the two Pythons must be of one version."""
        shutil.copytree(photos, self.folder / "photos")
        packages = [sysconfig.get_path("purelib")] * with_torch
        printed = run(self.python, "-m", "tests.installs.readme", *packages, cwd=self.folder)
        assert "(24, 3, 224, 224) (24,)" in printed
        assert ("torch.Size([24, 3, 224, 224])" in printed) == with_torch

    def run_tests(self, files=SENSITIVE, **settings):
        numpy = run(self.python, "-c", "import numpy; print(numpy.__version__)").strip()
        self.install(f"numpy=={numpy}", *EXTRAS["test"])
        chosen = os.environ.get("INSTALLED_TESTS", files).split()
        print(run(self.python, "-m", "pytest", *chosen, cwd=self.folder, **settings)[-200:])


@pytest.fixture(scope="module")
def digest(photo_folder):
    report = run(sys.executable, "-m", "tests.installs.report", photo_folder, cwd=ROOT)
    return json.loads(report)["digest"]


def test_the_wheel_with_the_oldest_python_numpy_and_fsspec(tmp_path, photo_folder, digest):
    environment = Environment(tmp_path, os.environ["OLDEST_PYTHON"])
    environment.install(built(f"*-{pipeline.__version__}-cp311-*.whl"), f"numpy=={OLDEST_NUMPY}")
    report = environment.report(photo_folder)
    assert report["packages"] == ["numpy", "pipeline-native"]
    assert (report["digest"], report["numpy"], report["warnings"]) == (digest, OLDEST_NUMPY, [])
    assert report["jpeg"] and "libdeflate" in report["png"] and report["webp"]
    package = Path(report["file"]).parent
    for module in (ROOT / "pipeline").rglob("*.pyi"):
        assert (package / module.relative_to(ROOT / "pipeline")).exists()
    if sys.platform == "linux":
        linked = run("ldd", package / "_runtime/libpipeline.so").splitlines()
        codecs = [line for line in linked if re.search("lib(jpeg|png|deflate|webp)", line)]
        assert len(codecs) == 4
        assert all(str(tmp_path) in line for line in codecs)
    environment.run_readme(photo_folder, with_torch=sys.version_info[:2] == (3, 11))
    environment.run_tests()
    environment.install(*(oldest.replace(">=", "==") for oldest in EXTRAS["remote"]))
    remote = ("tests/test_remote.py", "tests/test_urls.py")
    run(environment.python, "-m", "pytest", *remote, cwd=tmp_path)


def test_the_sdist_with_the_newest_python_and_numpy(tmp_path, photo_folder, digest):
    environment = Environment(tmp_path, os.environ["NEWEST_PYTHON"])
    # Cython runs here in any case, since it reads declarations from the newest NumPy.
    environment.install(built(SDIST), CFLAGS="-O0", PIPELINE_TRANSLATIONS="")
    report = environment.report(photo_folder)
    assert (report["digest"], report["warnings"]) == (digest, [])
    environment.run_readme(photo_folder, with_torch=False)
    environment.run_tests(f"tests/test_sound.py tests/test_video.py {SENSITIVE}")  # a newer PyAV


def test_the_sdist_with_a_free_threaded_python(tmp_path):
    environment = Environment(tmp_path, os.environ["FREE_THREADED_PYTHON"])
    environment.install(built(SDIST), CFLAGS="-O0")
    # Or `catch_warnings` would miss the warnings of the pool's threads.
    environment.run_tests(THREADED, PYTHON_CONTEXT_AWARE_WARNINGS="0")


def test_a_git_url_built_with_no_codec_headers(tmp_path, photo_folder, digest):
    (tmp_path / "hiding").mkdir()
    for header in ("jpeglib.h", "png.h", "libdeflate.h"):
        (tmp_path / "hiding" / header).write_text("#error not installed\n")
    environment = Environment(tmp_path, sys.executable)
    environment.install(
        f"git+{ROOT.as_uri()}", *EXTRAS["images"], CPATH=str(tmp_path / "hiding"), CFLAGS="-O0"
    )
    report = environment.report(photo_folder)
    assert (report["digest"], report["jpeg"], report["png"]) == (digest, None, None)
    assert len(set(report["warnings"])) == len(report["warnings"]) > 0
    assert all("install its headers" in warning for warning in report["warnings"])
    environment.run_readme(photo_folder, with_torch=True)
