"""Starts run.py on the build that `make stress` made for a sanitizer."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
RUNTIMES = {"address": "libasan.so", "thread": "libtsan.so"}


def _library(name):
    command = [os.environ.get("CC", "cc"), f"-print-file-name={name}"]
    return subprocess.check_output(command, text=True).strip()


def main(sanitizer, first, count, seconds):
    build = ROOT / "build" / f"stress-{sanitizer}"
    compiled = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(ROOT / "pipeline", build / "pipeline", ignore=compiled, dirs_exist_ok=True)
    environment = os.environ | {
        "PYTHONPATH": f"{build}:{ROOT}",
        "PIPELINE_THREADS": "8",
        "OPENBLAS_NUM_THREADS": "1",
        # PyArrow throws, and the sanitizer must find C++'s runtime at its start.
        "LD_PRELOAD": f"{_library(RUNTIMES[sanitizer])} {_library('libstdc++.so')}",
        "PYTHONMALLOC": "malloc",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0:allocator_may_return_null=1:"
        f"suppressions={Path(__file__).with_name('uninstrumented.txt')}",
    }
    with tempfile.NamedTemporaryFile("r") as note:
        # This gcc's sanitizers expect fewer random bits in an address than a new kernel gives.
        command = ["setarch", "-R"] if _can_fix_addresses() else []
        command += [sys.executable, "-P", "-X", "faulthandler", "-m", "tests.stress.run"]
        arguments = map(str, (first, count, seconds, note.name))
        if status := subprocess.call([*command, *arguments], env=environment):
            sys.exit(f"{sanitizer} failed with status {status} at {note.read()}")


def _can_fix_addresses():
    return not subprocess.run("setarch -R true", shell=True, capture_output=True).returncode


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("sanitizer", choices=RUNTIMES)
    for name in ("first", "count", "seconds"):
        parser.add_argument(name, type=int)
    main(**vars(parser.parse_args()))
