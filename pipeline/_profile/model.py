"""Predicts how long a dataset would take if its stages ran another way.

Several resources work side by side: the consumer's thread, the puller and the workers of each
ring, all the cores, and the GIL. The one with the greatest load sets the time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from .._base.checks import AUTOTUNE
from .._plan.analysis.typed import typed
from .._plan.passes.parallelism import MOST_PYTHON_CALLS
from .._plan.physical.operators import calls_of
from .._runtime.iterators.map import Map
from .._runtime.iterators.prefetch import Prefetch
from .stages import DatasetTiming, Stage

_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class Work:
    wall: float
    cpu: float
    gil: float
    #: With no workers, it runs on the thread that pulls from it.
    workers: int = 0
    #: Whether another thread pulls its input, and whether another thread pulls from it.
    reads_ahead: bool = False
    is_read_ahead: bool = False
    #: How many of an interleave's datasets can be at work at once.
    fan_out: int = 1
    #: Nothing before it runs any more.
    stands_alone: bool = False


Changes = Mapping[Stage, Work]
_Shares = list[tuple[float, Stage]]


class Load(NamedTuple):
    seconds: float
    #: The stage that adds most to it.
    heaviest: Stage | None


def parallelism_of(stage: Stage) -> int | None:
    """The stage's limit on calls, or None if no `num_parallel_calls` was given."""
    asked = [getattr(info.node, "parallelism", None) for info in stage.infos]
    return calls_of(asked) if any(asked) else None


def files_of(stage: Stage, most: int) -> int:
    """How many of its input's elements it could have open at once."""
    count = typed(stage.node.source).cardinality
    count = count if count >= 0 else stage.inputs[0].length or most
    return max(1, min(count, most))


def as_measured(stage: Stage, timing: DatasetTiming) -> Work:
    workers = stage.width if stage.kind is Map else 0
    # A tuned stage with time to spare would widen if more were asked of it.
    has_spare = stage.wall < _NEARLY_ALL * workers * timing.seconds
    if has_spare and parallelism_of(stage) in (None, AUTOTUNE) and not timing.thread_limit:
        workers = MOST_PYTHON_CALLS
    fan_out = files_of(stage, stage.cycle) if stage.inner else 1
    if stage.inner and (calls := parallelism_of(stage)) not in (None, AUTOTUNE):
        fan_out = min(fan_out, calls or 1)
    reads_ahead = stage.kind is Prefetch or (workers > 0 and not stage.pulls_on_caller)
    return Work(stage.wall, stage.cpu, stage.gil, workers, reads_ahead, fan_out=fan_out)


def _load(shares: _Shares, spread: float = 1, besides: float = 0) -> Load:
    heaviest = max(shares, key=lambda share: share[0])[1] if shares else None
    return Load((sum(seconds for seconds, _ in shares) + besides) / spread, heaviest)


class LoadModel:
    def __init__(self, timing: DatasetTiming, changes: Changes) -> None:
        self._timing, self._changes = timing, changes
        self._works: dict[Stage, Work] = {}
        self.rings: list[Load] = []
        #: The stages that run on the consumer's thread.
        self.on_caller = self._serial(timing.last, 1)
        self.caller = _load(self.on_caller, besides=timing.away + timing.overhead.cpu)
        cores = min(timing.cores, (timing.thread_limit or timing.cores) + 1)
        own, works = (timing.step, timing.overhead), self._works.items()
        self.cpu = _load([(w.cpu, s) for s, w in works], cores, sum(stage.cpu for stage in own))
        self.gil = _load([(w.gil, s) for s, w in works if w.gil], 1, sum(s.gil for s in own))

    def _serial(self, stage: Stage, copies: int) -> _Shares:
        """What the thread that pulls from `stage` runs. The rest is a load on other threads."""
        work = self._works[stage] = self._changes.get(stage) or as_measured(stage, self._timing)
        sources, inner = ([], []) if work.stands_alone else (stage.inputs, stage.inner)
        pulled = [share for source in sources for share in self._serial(source, copies)]
        own = [(work.wall, stage)]
        if work.reads_ahead:
            self.rings.append(_load(pulled, copies))
            pulled = []
        if work.workers:
            self.rings.append(_load(own, copies * work.workers))
            own = []
        own += pulled + [s for last in inner for s in self._serial(last, copies * work.fan_out)]
        if work.is_read_ahead:
            self.rings.append(_load(own, copies))
        return [] if work.is_read_ahead else own

    def slowest(self) -> Load:
        return max(self.caller, self.cpu, self.gil, *self.rings, key=lambda load: load.seconds)


def seconds_saved(timing: DatasetTiming, changes: Changes, *, lifts_threads: bool = False) -> float:
    changed = replace(timing, thread_limit=None) if lifts_threads else timing
    before = min(timing.seconds, LoadModel(timing, {}).slowest().seconds)
    saved = before - LoadModel(changed, changes).slowest().seconds
    # Nothing overlaps with the first element of an epoch.
    return max(0, saved * (1 - timing.passes / max(timing.steps, timing.passes + 1)))
