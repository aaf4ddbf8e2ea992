"""What importing costs once NumPy is loaded, each time in a fresh interpreter."""

import os
import statistics
import subprocess
import sys
import tempfile

ROUNDS = 21
STATEMENTS = (
    "import pipeline",
    "from pipeline import Dataset",
    "from pipeline import image, image_folder, io",
)
_TIMER = """
import time
start = time.perf_counter()
import numpy
middle = time.perf_counter()
{}
print(middle - start, time.perf_counter() - middle)
"""


def _milliseconds(statement: str, bytecode: str) -> list[float]:
    """With bytecode cached, as pip leaves it."""
    settings = {"PYTHONPYCACHEPREFIX": bytecode, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-c", _TIMER.format(statement)]
    printed = subprocess.check_output(command, env=os.environ | settings, text=True)
    return [1e3 * float(seconds) for seconds in printed.split()]


def main() -> None:
    print(f"{'ms':<46}{'NumPy':>7}{'then':>7}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as bytecode:
        for statement in STATEMENTS:
            _milliseconds(statement, bytecode)
            rounds = [_milliseconds(statement, bytecode) for _ in range(ROUNDS)]
            numpy, ours = map(statistics.median, zip(*rounds))
            print(f"{statement:<46}{numpy:>7.1f}{ours:>7.1f}{ours / numpy:>7.2f}")


if __name__ == "__main__":
    main()
