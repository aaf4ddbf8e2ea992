"""Where a `cache` could go, what it would hold, and what would be left to do."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from .._compiler.introspection import generators
from .._plan.analysis.ordering import reachable_from, reshuffles
from .._plan.analysis.typed import typed
from .._plan.logical import maps
from .._plan.logical.batch import Batch
from .._plan.logical.node import INFINITE, Node
from .._plan.logical.repeat import Repeat
from .._plan.logical.stored import FileCache, Load, MemoryCache
from .._plan.logical.subsets import Take
from .._plan.physical.info import Execution, StageInfo
from .._runtime.iterators.repeat import Repeat as Repeats
from .model import Work, as_measured
from .recording import Recording
from .stages import DatasetTiming, Stage
from .trial import Trial

_COPIED_BYTES_A_SECOND = 5e9
_SAMPLED_ROWS, _SAMPLED_SECONDS = 32, 0.1


class CachePoint(NamedTuple):
    stage: Stage
    #: The cache goes after this.
    info: StageInfo
    row_bytes: float
    rows: int | None
    #: What the stage would do in later epochs.
    left: Work


def _may_draw(info: StageInfo) -> bool:
    if info.execution is Execution.NATIVE or info.node is None:
        return info.draws_at_random
    found = reachable_from(info.node.user_objects())
    return generators.names_our_draws(found) or generators.names_other_draws(found)


def _may_be_cached(node: Node, infos: list[StageInfo]) -> bool:
    nodes = list(node.walk())
    mixes_rows = any(isinstance(member, Batch) and reshuffles(member) for member in nodes)
    is_stored = any(isinstance(m, MemoryCache | FileCache | Load) for m in nodes)
    is_random = any(map(_may_draw, infos))
    return not (mixes_rows or is_stored or is_random or typed(node).cardinality == INFINITE)


def _sample_the_rest(node: Node, rest: list[maps.Map]) -> tuple[float, float] | None:
    """Merged maps are one program, so only a trial can split their cost. They are all pure.

    Returns the bytes of a row of `node`, and the seconds that `rest` take for one.
    """
    sample: Node = Repeat(MemoryCache(Take(node, _SAMPLED_ROWS), freezes=True), INFINITE)
    for later in rest:
        sample = maps.Map(sample, later.function, part_of=later.part_of)
    recording = Recording()
    with Trial(sample, recording) as rows:
        try:
            for _ in zip(range(_SAMPLED_ROWS), rows):
                pass
            deadline = time.monotonic() + _SAMPLED_SECONDS
            while time.monotonic() < deadline:
                next(rows)
        except Exception:
            return None
        finally:
            measured = recording.stop()
    last = measured.timings[0].last
    stored = next(stage for stage in reversed(list(last.walk())) if stage.kind is Repeats)
    return stored.row_bytes, last.cpu / max(last.rows, 1)


def _cache_point_in(stage: Stage, timing: DatasetTiming) -> CachePoint | None:
    """The latest place for a cache among the functions that one iterator runs."""
    earlier = [info for other in stage.walk() if other is not stage for info in other.infos]
    for count in range(len(stage.infos), 0, -1):
        info = stage.infos[count - 1]
        rest = [later.node for later in stage.infos[count:] if type(later.node) is not maps.Cast]
        if info.node is None or isinstance(info.node, Batch | maps.Cast):
            continue
        if not _may_be_cached(info.node, [*earlier, *stage.infos[:count]]):
            continue
        rows = typed(info.node).cardinality if typed(info.node).cardinality >= 0 else stage.length
        if not rest:
            copying = stage.rows * stage.row_bytes / _COPIED_BYTES_A_SECOND
            return CachePoint(
                stage, info, stage.row_bytes, rows, Work(copying, copying, 0, stands_alone=True)
            )
        is_pure = not any(other.is_python for other in stage.walk())
        if is_pure and len(later_maps := [n for n in rest if type(n) is maps.Map]) == len(rest):
            if (sampled := _sample_the_rest(info.node, later_maps)) is None:
                return None
            left = sampled[1] * stage.rows
            work = replace(as_measured(stage, timing), wall=left, cpu=left, stands_alone=True)
            return CachePoint(stage, info, sampled[0], rows, work)
    return None


def cache_points(timing: DatasetTiming) -> Iterator[CachePoint]:
    """The places for a cache, sources first. None is in a dataset that `interleave` opens."""
    inner = {s for stage in timing.last.walk() for last in stage.inner for s in last.walk()}
    for stage in timing.last.walk():
        if stage not in inner and stage.rows and (point := _cache_point_in(stage, timing)):
            yield point
