"""Runs each entrant of a workload in turn, and checks that they did the same work."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from bench.measure import RESULT_PREFIX
from bench.workload import OURS, Workload

_ROOT = Path(__file__).parent.parent
# Peers must neither report usage nor take a GPU unasked.
_QUIET = {"NO_ALBUMENTATIONS_UPDATE": "1", "TF_CPP_MIN_LOG_LEVEL": "3", "NO_GCE_CHECK": "true"}
_NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}

Row = dict[str, Any]


@cache
def _can_import(python: str, module: str) -> bool:
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    return subprocess.run([python, "-c", probe], cwd=_ROOT, capture_output=True).returncode == 0


def _run(python: str, workload: Workload, name: str, data: str) -> Row:
    command = [python, "-m", "bench.measure", workload.name, name, data]
    environment = os.environ | _QUIET | ({} if workload.needs_gpu else _NO_GPU)
    done = subprocess.run(command, cwd=_ROOT, env=environment, capture_output=True, text=True)
    for line in done.stdout.splitlines():
        if line.startswith("note: "):
            print(line, file=sys.stderr)
        if line.startswith(RESULT_PREFIX):
            return dict(json.loads(line.removeprefix(RESULT_PREFIX)))
    raise RuntimeError(f"{name} failed on {workload.name}:\n{done.stderr[-3000:]}")


def _check_same_work(workload: Workload, name: str, run: Row, ours: Row) -> None:
    ours = ours | {"elements": round(ours["elements"] * workload.entrants[name].share)}
    for key in ("elements", "dtype"):
        if run[key] != ours[key]:
            raise RuntimeError(f"{name} gave {key} {run[key]}, and we gave {ours[key]}")
    if run["shape"] != ours["shape"] and not workload.shapes_vary:
        raise RuntimeError(f"{name} gave shape {run['shape']}, and we gave {ours['shape']}")
    for key in ("mean", "deviation"):
        if abs(run[key] - ours[key]) > workload.tolerance * ours["deviation"]:
            raise RuntimeError(f"{name} gave {key} {run[key]:.3f}, and we gave {ours[key]:.3f}")


def compare(
    workload: Workload, photos: Path | None, peers: Sequence[str], repeats: int, only: Sequence[str]
) -> list[Row]:
    pythons = {}
    for name, entrant in workload.entrants.items():
        # Where we need a peer's library, we get the same build of it.
        candidates = [sys.executable] if entrant.needs == OURS else [*peers, sys.executable]
        able = (python for python in candidates if _can_import(python, entrant.needs))
        if (not only or name in only or name == OURS) and (python := next(able, None)):
            pythons[name] = python
        else:
            print(f"{workload.name}: {name} is left out", file=sys.stderr)

    runs: dict[str, list[Row]] = {name: [] for name in pythons}
    with tempfile.TemporaryDirectory() as data:
        workload.prepare(Path(data), photos)
        # In rounds, so that a slow spell of the machine falls on everyone.
        for _ in range(repeats):
            for name, python in pythons.items():
                runs[name].append(_run(python, workload, name, data))
                if not workload.times_itself:
                    _check_same_work(workload, name, runs[name][-1], runs[OURS][0])
    summary = _median_times if workload.times_itself else _summary
    return [summary(name, measured) for name, measured in runs.items()]


def _median_times(name: str, runs: list[Row]) -> Row:
    def medians(part: str) -> Row:
        return {key: statistics.median(run[part][key] for run in runs) for key in runs[0][part]}

    return {"name": name} | {part: medians(part) for part in runs[0]}


def _summary(name: str, runs: list[Row]) -> Row:
    rates = [run["rate"] for run in runs]
    return {
        "name": name,
        "rate": statistics.median(rates),
        "spread": (max(rates) - min(rates)) / statistics.median(rates),
        "cpu_per_element": statistics.median(run["cpu_per_element"] for run in runs),
        "peak_bytes": max(run["peak_bytes"] for run in runs),
    }
