"""`imagenet` alone on 1, 2, 4, 8 and 16 cores: `python -m bench.cores`. It prints JSON."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench import photos
from bench.measure import RESULT_PREFIX
from bench.workload import OURS

COUNTS, ROUNDS = (1, 2, 4, 8, 16), 3


def rate_on(cores: list[int], data: str) -> float:
    command = [sys.executable, "-m", "bench.measure", "imagenet", OURS, data]
    printed = subprocess.check_output(
        command, text=True, preexec_fn=partial(os.sched_setaffinity, 0, cores)
    )
    return json.loads(printed.rpartition(RESULT_PREFIX)[2])["rate"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs; by default they are drawn")
    parser.add_argument("--most", type=int, default=COUNTS[-1], help="leave out larger counts")
    arguments, cores = parser.parse_args(), sorted(os.sched_getaffinity(0))
    wanted = [count for count in COUNTS if count <= arguments.most]
    runs: dict[int, list[float]] = {count: [] for count in wanted if count <= len(cores)}
    with tempfile.TemporaryDirectory() as data:
        photos.prepare(Path(data), arguments.photos)
        for _ in range(ROUNDS):
            for count, found in runs.items():
                found.append(rate_on(cores[:count], data))
    rates = {count: statistics.median(found) for count, found in runs.items()}
    gains = {count: rate / rates[1] for count, rate in rates.items()}
    print(json.dumps({"photos/s": rates, "times one core": gains}))
    if missing := [count for count in wanted if count not in runs]:
        raise SystemExit(f"there are only {len(cores)} cores, so {missing} were not measured")


if __name__ == "__main__":
    main()
