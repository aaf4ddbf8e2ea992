"""Gathers what checks the CUDA path on a machine with no network. `make gpu-bundle` runs it."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

import pipeline
from bench import photos

ROOT = Path(__file__).parent.parent
LARGEST_BUNDLE, MOST_PHOTO_BYTES = 15_000_000, 7_000_000
COPIED = (
    "bench/**/*.py",
    "tests/gpu/*.py",
    *(
        f"tests/{name}.py"
        for name in ("__init__", "conftest", "helpers", "photo_pipeline", "vectors")
    ),
    *(f"tests/integration/{name}.py" for name in ("__init__", "beside_torch")),
)


def add_photos(source: Path | None, folder: Path) -> None:
    folder.mkdir()
    room = MOST_PHOTO_BYTES
    for number, jpeg in enumerate(photos.read(source)):
        if len(jpeg) <= room:
            room -= (folder / f"{number}.jpg").write_bytes(jpeg)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the version that a wheel in dist/ is for, such as 3.12")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default they are drawn")
    arguments = parser.parse_args()
    folder, tag = arguments.folder, "cp" + arguments.python.replace(".", "")
    (wheel,) = (ROOT / "dist").glob(f"*-{pipeline.__version__}-{tag}-*.whl")

    if (folder / "check.py").exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "tools/gpu_check.py", folder / "check.py")
    shutil.copy(wheel, folder)
    for path in (path for pattern in COPIED for path in ROOT.glob(pattern)):
        (copy := folder / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    (folder / "pytest.ini").write_text("[pytest]\nmarkers = gpu: needs an NVIDIA GPU\n")
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*download, "--dest", folder, "cloudpickle>=3"], check=True)  # for processes
    add_photos(arguments.photos, folder / "photos")

    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    if size >= LARGEST_BUNDLE:
        sys.exit(f"{folder} has {size:,} bytes, and the limit is {LARGEST_BUNDLE:,}")
    print(f"{folder} {size / 1e6:.1f} MB; copy it to the machine, and run `python check.py` in it")


if __name__ == "__main__":
    main()
