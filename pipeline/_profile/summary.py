"""A profile as plain data, from which every report is written."""

from collections.abc import Iterator
from typing import Any

from .._runtime.iterators.map import Map
from .._runtime.iterators.prefetch import Prefetch
from . import diagnosis
from .stages import DatasetTiming, Measurements, Stage


def _tuned(stage: Stage) -> dict[str, int]:
    if stage.inner:  # its datasets' rings share one limit on calls
        width = max(last.width * (last.kind is Prefetch) for last in stage.inner)
        return {"width": width} if width and stage.is_python and stage.node.parallelism else {}
    values = {"depth": stage.depth, "chunk": stage.chunk_rows} if stage.depth else {}
    if stage.processes:
        return {"processes": stage.processes} | values
    return {"width": stage.width} | values if values and stage.kind is Map else values


def _rows(stage: Stage, level: int = 0) -> Iterator[dict[str, Any]]:
    for source in stage.inputs:
        yield from _rows(source, level)
    for last in [*stage.inner, *stage.remote.values()]:
        yield from _rows(last, level + 1)
    yield {
        "name": stage.label,
        "level": level,
        "runs_as": "Python" if stage.is_python else "native",
        "elements": stage.rows,
        "cpu_seconds": stage.cpu,
        "wall_seconds": stage.wall,
        "bytes_held": stage.most_held,
        "tuned": _tuned(stage),
    }


def _timing(timing: DatasetTiming, seconds: float) -> dict[str, Any]:
    found = diagnosis.bottleneck(timing)
    return {
        "stages": list(_rows(timing.last)),
        "passes": timing.passes,
        "steps": timing.steps,
        "seconds": timing.seconds,
        "wait_seconds": timing.waited,
        "start_seconds": timing.starting,
        "bottleneck": {
            "stage": found.stage and found.stage.label,
            "cause": found.cause,
            "text": found.text,
        },
        "advice": [
            {
                "kind": advice.kind,
                "stage": advice.stage.label,
                "text": advice.text,
                "gain": diagnosis.gain(advice, seconds),
                "bytes": advice.bytes,
            }
            for advice in diagnosis.advise(timing, found)
        ],
    }


def summarise(measured: Measurements) -> dict[str, Any]:
    # Setting up a model inside the block is no part of the loop. Datasets may be read in step.
    looping = min(measured.seconds, sum(timing.seconds for timing in measured.timings))
    timings = [_timing(timing, max(looping, timing.seconds)) for timing in measured.timings]
    return {"seconds": measured.seconds, "datasets": timings}
