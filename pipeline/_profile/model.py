"""How long a feed would take if its stages ran another way.

Work goes on side by side in lanes: the consumer's thread, the puller and the workers of each ring,
all the cores, and the GIL. The slowest lane sets the time.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from .._base.checks import AUTOTUNE
from .._compiler.frontend.state import Untraceable
from .._plan.analysis.typed import typed
from .._plan.passes.parallelism import MOST_PYTHON_CALLS
from .._plan.physical.operators import calls_of
from .._runtime.iterators.map import Map
from .._runtime.iterators.prefetch import Prefetch
from .stages import Feed, Stage

_NEARLY_ALL = 0.8


@dataclass(frozen=True)
class Work:
    wall: float
    cpu: float
    gil: float
    #: With none, it runs on the thread that pulls from it.
    workers: int = 0
    #: Another thread pulls its input; and it, whatever it is.
    reads_ahead: bool = False
    is_read_ahead: bool = False
    #: How many of an interleave's datasets can be at work at once.
    fan_out: int = 1
    #: Nothing before it runs any more.
    stands_alone: bool = False


Changes = Mapping[Stage, Work]
_Shares = list[tuple[float, Stage]]


class Channel(NamedTuple):
    seconds: float
    #: Of the pipeline's stages in it.
    heaviest: Stage | None


def parallelism_of(stage: Stage) -> int | None:
    """None if no `num_parallel_calls` was given."""
    asked = [getattr(line.node, "parallelism", None) for line in stage.lines]
    return calls_of(asked) if any(asked) else None


def files_of(stage: Stage, most: int) -> int:
    """How many of its input's elements it could have open at once."""
    try:
        count = typed(stage.node.source).cardinality
    except Untraceable:  # in an interleave's dataset, where it depends on the element
        count = -1
    count = count if count >= 0 else stage.inputs[0].length or most
    return max(1, min(count, most))


def as_measured(stage: Stage, feed: Feed) -> Work:
    workers = stage.width if stage.kind is Map else 0
    # A tuned stage with time to spare would widen if more were asked of it.
    has_spare = stage.wall < _NEARLY_ALL * workers * feed.seconds
    if has_spare and parallelism_of(stage) in (None, AUTOTUNE) and not feed.thread_limit:
        workers = MOST_PYTHON_CALLS
    fan_out = files_of(stage, stage.cycle) if stage.inner else 1
    if stage.inner and (calls := parallelism_of(stage)) not in (None, AUTOTUNE):
        fan_out = min(fan_out, calls or 1)
    reads_ahead = stage.kind is Prefetch or (workers > 0 and not stage.pulls_on_caller)
    return Work(stage.wall, stage.cpu, stage.gil, workers, reads_ahead, fan_out=fan_out)


def _lane(shares: _Shares, spread: float = 1, besides: float = 0) -> Channel:
    heaviest = max(shares, key=lambda share: share[0])[1] if shares else None
    return Channel((sum(seconds for seconds, _ in shares) + besides) / spread, heaviest)


class Lanes:
    def __init__(self, feed: Feed, changes: Changes) -> None:
        self._feed, self._changes = feed, changes
        self._works: dict[Stage, Work] = {}
        self.rings: list[Channel] = []
        #: The stages that run on the consumer's thread.
        self.on_caller = self._serial(feed.last, 1)
        self.caller = _lane(self.on_caller, besides=feed.away + feed.overhead.cpu)
        cores = min(feed.cores, (feed.thread_limit or feed.cores) + 1)
        own, works = (feed.step, feed.overhead), self._works.items()
        self.cpu = _lane([(w.cpu, s) for s, w in works], cores, sum(stage.cpu for stage in own))
        self.gil = _lane([(w.gil, s) for s, w in works if w.gil], 1, sum(s.gil for s in own))

    def _serial(self, stage: Stage, copies: int) -> _Shares:
        """What the thread that pulls from `stage` runs. The rest goes into lanes of its own."""
        work = self._works[stage] = self._changes.get(stage) or as_measured(stage, self._feed)
        sources, inner = ([], []) if work.stands_alone else (stage.inputs, stage.inner)
        pulled = [share for source in sources for share in self._serial(source, copies)]
        own = [(work.wall, stage)]
        if work.reads_ahead:
            self.rings.append(_lane(pulled, copies))
            pulled = []
        if work.workers:
            self.rings.append(_lane(own, copies * work.workers))
            own = []
        own += pulled + [s for last in inner for s in self._serial(last, copies * work.fan_out)]
        if work.is_read_ahead:
            self.rings.append(_lane(own, copies))
        return [] if work.is_read_ahead else own

    def slowest(self) -> Channel:
        return max(self.caller, self.cpu, self.gil, *self.rings, key=lambda lane: lane.seconds)


def seconds_saved(feed: Feed, changes: Changes, *, lifts_threads: bool = False) -> float:
    changed = replace(feed, thread_limit=None) if lifts_threads else feed
    before = min(feed.seconds, Lanes(feed, {}).slowest().seconds)
    saved = before - Lanes(changed, changes).slowest().seconds
    # Nothing overlaps with the first element of a pass.
    return max(0, saved * (1 - feed.passes / max(feed.steps, feed.passes + 1)))
