"""Finds a dataset's bottleneck, and advises what to do about it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from .._base import machine
from .._base.checks import AUTOTUNE
from .._plan.analysis.ordering import reshuffles
from .._plan.logical.maps import DEFAULT_CYCLE_LENGTH, Filter
from .._plan.passes.parallelism import MOST_PYTHON_CALLS
from .._runtime.iterators.blocks import Blocks
from .._runtime.iterators.interleave import Interleave
from .._runtime.iterators.map import Map
from .._runtime.iterators.prefetch import Prefetch
from .._runtime.iterators.records import Records
from . import caching, units
from .model import LoadModel, Work, as_measured, files_of, parallelism_of, seconds_saved
from .stages import DatasetTiming, Stage

_NEGLIGIBLE_WAIT = 0.05
_WORTH_SAYING = 1.1
#: A guess at what compiling does to the interpreter's part of a function.
_COMPILED_SPEED_UP = 20
#: How many calls' time the tuner takes to widen a stage that waits.
_ROUNDS_TO_WIDEN = 4
#: What an element costs each side, on its way to a process and back.
_SECONDS_TO_SEND, _BYTES_SENT_A_SECOND = 25e-6, 4e9


class Bottleneck(NamedTuple):
    #: None if the consumer is slower than its input.
    stage: Stage | None
    #: "consumer", "waiting", "gil" or "computing".
    cause: str
    text: str


class Advice(NamedTuple):
    #: "prefetch", "parallel reads", "parallel map", "processes", "workers", "compile", "cache"
    #: or "threads".
    kind: str
    stage: Stage
    text: str
    #: How many of the profiled seconds it would save.
    saved: float
    bytes: int | None = None


def _mostly_waits(stage: Stage) -> bool:
    return stage.cpu < stage.wall / 2


def _busy_share(stage: Stage, timing: DatasetTiming) -> float:
    busy = sum(remote.wall for remote in stage.remote.values())
    return float(min(1, busy / stage.node.workers / max(timing.seconds, 1e-9)))


def bottleneck(timing: DatasetTiming) -> Bottleneck:
    lanes = LoadModel(timing, {})
    slowest = lanes.slowest()
    keeps_up = timing.stalled <= _NEGLIGIBLE_WAIT * timing.seconds
    if keeps_up and timing.starting <= timing.seconds / 2:
        once = " once it has started" * (timing.starting > _NEGLIGIBLE_WAIT * timing.seconds)
        return Bottleneck(None, "consumer", f"the training loop; its input keeps up{once}")
    if (
        slowest is lanes.caller
        and sum(seconds for seconds, _ in lanes.on_caller) < timing.waited / 4
    ):
        # The consumer ran little of it, so blame what it waited for.
        slowest = max([lanes.cpu, *lanes.rings], key=lambda load: load.seconds)
    # Threads that wait for the GIL, or for a core, look as if they waited for something else.
    for load in (lanes.gil, lanes.cpu):
        if load.heaviest and load.seconds > 0.75 * slowest.seconds and slowest is not lanes.caller:
            slowest = load
            break
    stage = slowest.heaviest or max(timing.last.walk(), key=lambda stage: stage.wall)
    if stage.remote:
        heaviest = max(stage.remote.values(), key=lambda remote: remote.wall).label
        text = f"{stage.label}, whose actors were {_busy_share(stage, timing):.0%} busy"
        return Bottleneck(stage, "computing", f"{text}, mostly with {heaviest}")
    if stage.processes:
        text = f"{stage.label}, in its {stage.processes} worker process(es)"
        return Bottleneck(stage, "computing", text)
    if _mostly_waits(stage) and slowest is not lanes.gil and slowest is not lanes.cpu:
        return Bottleneck(stage, "waiting", f"{stage.label}, which mostly waits")
    if stage.gil > stage.cpu / 2:
        return Bottleneck(stage, "gil", f"{stage.label}, which is Python and holds the GIL")
    text = f"{stage.label}, which mostly computes"
    if timing.away > _NEGLIGIBLE_WAIT * timing.seconds and not stage.is_python:
        cores = math.ceil(sum(other.cpu for other in timing.last.walk()) / timing.away)
        beside = (
            f"of the {timing.cores} cores"
            if cores <= timing.cores
            else f"cores, not {timing.cores}"
        )
        text += f"; keeping up would take {cores} {beside}"
    return Bottleneck(stage, "computing", text)


def _prefetch(timing: DatasetTiming) -> Iterator[Advice]:
    on_caller = LoadModel(timing, {}).caller.heaviest
    if on_caller is not None and timing.last.kind is not Prefetch:
        ahead = replace(as_measured(timing.last, timing), is_read_ahead=True)
        text = f"End with .prefetch(AUTOTUNE), so that {on_caller.label} runs during each step"
        yield Advice("prefetch", on_caller, text, seconds_saved(timing, {timing.last: ahead}))


def _parallel_map(stage: Stage, timing: DatasetTiming) -> Iterator[Advice]:
    calls = parallelism_of(stage)
    if calls == AUTOTUNE or (calls is None and not stage.is_python):
        return
    if isinstance(stage.node, Filter) or stage.gil > 0.6 * stage.wall / max(stage.width, 1):
        return
    # Calls that now queue for a core will not all wait at once.
    wall = stage.wall if _mostly_waits(stage) else stage.cpu
    workers = timing.thread_limit or MOST_PYTHON_CALLS
    saved = seconds_saved(timing, {stage: Work(wall, stage.cpu, stage.gil, workers, True)})
    widening = _ROUNDS_TO_WIDEN * wall / max(stage.rows, 1)
    text = f"Give {stage.label} num_parallel_calls=AUTOTUNE" + f", not {calls}" * bool(calls)
    yield Advice("parallel map", stage, text, max(saved - widening, 0.7 * saved))


def _processes(stage: Stage, timing: DatasetTiming, is_bottleneck: bool) -> Iterator[Advice]:
    cores = min(timing.cores, timing.thread_limit or timing.cores)
    takes_executor = hasattr(stage.node, "processes") and not isinstance(stage.node, Filter)
    if stage.processes and stage.processes < cores:
        saved = timing.stalled * (1 - stage.processes / cores)
        text = f"Give {stage.label} num_parallel_calls={cores}, not {stage.processes}"
        yield Advice("processes", stage, text, saved * is_bottleneck)
    elif takes_executor and not stage.processes and stage.gil > stage.cpu / 2:
        sending = stage.rows * (_SECONDS_TO_SEND + stage.row_bytes / _BYTES_SENT_A_SECOND)
        work = Work(stage.cpu + 2 * sending, stage.cpu + 2 * sending, sending / 2, cores, True)
        text = f'Give {stage.label} executor="process", since it is bound by the GIL'
        yield Advice("processes", stage, text, seconds_saved(timing, {stage: work}))


def _workers(stage: Stage, timing: DatasetTiming) -> Iterator[Advice]:
    waited = timing.stalled * _busy_share(stage, timing)
    text = f"Give distribute workers={2 * stage.node.workers}, if the cluster has the cores"
    yield Advice("workers", stage, text, min(waited, timing.seconds / 2))


def _parallel_reads(stage: Stage, timing: DatasetTiming) -> Iterator[Advice]:
    work = as_measured(stage, timing)
    if stage.kind is Records:
        changes = {stage: replace(work, workers=files_of(stage, DEFAULT_CYCLE_LENGTH))}
        text = f"Give {stage.label} num_parallel_reads=AUTOTUNE, which changes the order"
        is_due = _mostly_waits(stage) and changes[stage].workers > 1
    else:
        cycle = stage.cycle if stage.cycle > 1 else DEFAULT_CYCLE_LENGTH
        changes = {s: replace(as_measured(s, timing), is_read_ahead=True) for s in stage.inner}
        changes[stage] = replace(work, fan_out=files_of(stage, cycle))
        text = f"Give {stage.label} num_parallel_calls=AUTOTUNE"
        if stage.cycle == 1:
            text = f"Make {stage.label} an interleave with num_parallel_calls=AUTOTUNE"
            text += ", which changes the order"
        is_due = any(other.is_python or other.kind in (Records, Blocks) for other in stage.walk())
    if is_due and stage.node is not None and stage.node.takes_advice:
        yield Advice("parallel reads", stage, text, seconds_saved(timing, changes))


def _compile(stage: Stage, timing: DatasetTiming) -> Iterator[Advice]:
    why = next(filter(None, (info.why_python for info in stage.infos)), None)
    if why is None or stage.cpu < stage.wall / (2 * max(stage.width, 1)):
        return
    cpu = stage.cpu - stage.gil + stage.gil / _COMPILED_SPEED_UP
    after_python = any(other.is_python for source in stage.inputs for other in source.walk())
    work = Work(cpu, cpu, 0, timing.cores, reads_ahead=not after_python or stage.width > 0)
    text = f"Make {stage.label} compile. It is Python because of this: {why}"
    yield Advice("compile", stage, text, seconds_saved(timing, {stage: work}))


def _cache(timing: DatasetTiming) -> Iterator[Advice]:
    options = [
        (point, seconds_saved(timing, {point.stage: point.left}))
        for point in caching.cache_points(timing)
    ]
    least_time = timing.seconds - max((saved for _, saved in options), default=0)
    nearly_best = [
        pair for pair in options if timing.seconds - pair[1] <= _WORTH_SAYING * least_time
    ]
    if not nearly_best:
        return
    point, saved = min(nearly_best, key=lambda pair: pair[0].row_bytes * pair[0].stage.rows)
    total = None if point.rows is None else round(point.rows * point.row_bytes)
    fits = total is None or total < machine.spare_memory() / 2
    holds = f"{units.size(point.row_bytes)} an element" if total is None else units.size(total)
    text = f"For later epochs, put .cache({'' if fits else 'filename'}) after {point.info.label}"
    text += ", if that gives the same each time" * any(s.is_python for s in point.stage.walk())
    text += ", and shuffle after it" * bool(point.info.node and reshuffles(point.info.node))
    yield Advice("cache", point.stage, f"{text}. It would hold {holds}", saved, total)


def _candidates(timing: DatasetTiming, slowest: Stage) -> Iterator[Advice]:
    yield from _prefetch(timing)
    for stage in timing.last.walk():
        if stage.remote:
            yield from _workers(stage, timing)
        elif stage.kind is Map:
            yield from _processes(stage, timing, stage is slowest)
            yield from () if stage.processes else _parallel_map(stage, timing)
            yield from _compile(stage, timing)
        elif stage.kind in (Records, Interleave):
            yield from _parallel_reads(stage, timing)
    yield from _cache(timing)
    if timing.thread_limit:
        text = f"Lift Options(threads={timing.thread_limit})"
        yield Advice("threads", timing.last, text, seconds_saved(timing, {}, lifts_threads=True))


def gain(advice: Advice, seconds: float) -> float:
    """How many times as fast a loop that took `seconds` would be."""
    return seconds / max(seconds - advice.saved, seconds / 1000, 1e-9)


def advise(timing: DatasetTiming, found: Bottleneck) -> list[Advice]:
    """Advice, the best first. Each gain is for that change alone."""
    if found.stage is None:
        return []
    candidates = _candidates(timing, found.stage)
    worthwhile = (a for a in candidates if gain(a, timing.seconds) >= _WORTH_SAYING)
    # A cache does nothing for this epoch, and takes memory.
    return sorted(worthwhile, key=lambda advice: (advice.kind == "cache", -advice.saved))
