"""Builds the sdist, and from it a wheel that carries its codecs. `make wheel` runs it.

It runs in a conda-forge environment, whose compiler links against an old C library, so that the
wheel fits older systems than the one that built it.
"""

import fnmatch
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PREFIX = Path(sys.prefix)
MACOS = sys.platform == "darwin"
BUNDLED = ("libjpeg-turbo", "libpng", "libdeflate", "libwebp-base")
LARGEST_WHEEL = 10_000_000


def run(*command: str | Path, **settings: str) -> None:
    subprocess.run(command, check=True, env=os.environ | settings)


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def add_licences(source: Path) -> None:
    """setuptools puts every LICENSE* file into the wheel's metadata."""
    for library in BUNDLED:
        record = json.loads(only(PREFIX / "conda-meta", f"{library}-[0-9]*.json").read_text())
        package = Path(record["extracted_package_dir"])
        for licence in (*package.glob("info/licenses/*"), *package.glob("share/doc/*/README.ijg")):
            shutil.copy(licence, source / f"LICENSE.{library}.{licence.name}")


def build_wheel(sdist: Path, work: Path) -> Path:
    with tarfile.open(sdist) as archive:
        archive.extractall(work / "source", filter="data")
    source = only(work / "source", "*")
    add_licences(source)
    run(
        *(sys.executable, "-m", "build", "--wheel", "--outdir", work / "bare", source),
        LDFLAGS=f"-L{PREFIX / 'lib'}",
    )
    return only(work / "bare", "*.whl")


def bundle_codecs(wheel: Path, folder: Path) -> Path:
    if MACOS:
        run("delocate-wheel", "--wheel-dir", folder, wheel)
    else:
        tag = f"manylinux_2_28_{platform.machine()}"
        run("auditwheel", "repair", "--plat", tag, "--wheel-dir", folder, wheel)
    return only(folder, "*.whl")


def check(wheel: Path) -> None:
    if (size := wheel.stat().st_size) >= LARGEST_WHEEL:
        sys.exit(f"{wheel.name} has {size:,} bytes, and the limit is {LARGEST_WHEEL:,}")
    with zipfile.ZipFile(wheel) as archive:
        names = [Path(name).name for name in archive.namelist()]
    libraries = [f"{library.partition('-')[0]}*" for library in BUNDLED]
    for wanted in (*libraries, *(f"LICENSE.{name}" for name in libraries), "py.typed", "*.pyi"):
        if not fnmatch.filter(names, wanted):
            sys.exit(f"{wheel.name} holds no {wanted}")


def main(destination: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        run(sys.executable, "-m", "build", "--sdist", "--outdir", work, ROOT)
        sdist = only(work, "*.tar.gz")
        wheel = bundle_codecs(build_wheel(sdist, work), work / "whole")
        check(wheel)
        destination.mkdir(parents=True, exist_ok=True)
        for built in (sdist, wheel):
            print(shutil.copy(built, destination), f"{built.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
