"""A profile as plain data, from which every report is written."""

from collections.abc import Iterator
from typing import Any

from .._runtime.iterators.map import Map
from .._runtime.iterators.prefetch import Prefetch
from . import diagnosis
from .stages import Feed, Measurements, Stage


def _tuned(stage: Stage) -> dict[str, int]:
    if stage.inner:  # its datasets' rings all pass one gate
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


def _feed(feed: Feed, seconds: float) -> dict[str, Any]:
    found = diagnosis.bottleneck(feed)
    return {
        "stages": list(_rows(feed.last)),
        "passes": feed.passes,
        "steps": feed.steps,
        "seconds": feed.seconds,
        "wait_seconds": feed.waited,
        "start_seconds": feed.starting,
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
            for advice in diagnosis.advise(feed, found)
        ],
    }


def summarise(measured: Measurements) -> dict[str, Any]:
    # Setting up a model inside the block is no part of the loop. Datasets may be read in step.
    looping = min(measured.seconds, sum(feed.seconds for feed in measured.feeds))
    feeds = [_feed(feed, max(looping, feed.seconds)) for feed in measured.feeds]
    return {"seconds": measured.seconds, "datasets": feeds}
