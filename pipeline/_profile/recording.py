"""Gives running iterators counters to add their time to, and reads them at the end."""

import random
import threading
from functools import partial
from typing import Any

from .._base import machine
from .._base.weak import WeakValues
from .._plan.analysis.typed import typed
from .._plan.logical.node import Node
from .._plan.physical.info import Execution, StageInfo
from .._runtime.core import counters
from .._runtime.core.counters import Consumer, StageCounters, Timeline
from .._runtime.core.iterator import Iterator
from .._runtime.iterators.blocks import Blocks
from .._runtime.iterators.cursor import Cursor
from .._runtime.iterators.generator import Generator
from .._runtime.iterators.interleave import Interleave
from .._runtime.iterators.map import Map
from .._runtime.iterators.prefetch import CALLER_PULLS
from .._runtime.iterators.receiver import Receiver
from .._runtime.iterators.records import Records
from .stages import SECOND, TRAIN, DatasetTiming, Measurements, Stage

_MOST_SPANS = 1_000_000
#: A probe that finds the GIL held costs its holder two switches of threads, so they grow rarer.
_FIRST_PAUSE, _LONGEST_PAUSE, _PAUSE_GROWTH = 0.015, 0.1, 1.25
_FEWEST_PROBES = 3


def _label_of(iterator: Iterator) -> str:
    return " + ".join(info.label for info in iterator.infos) or iterator.label


def _shape_of(iterator: Iterator) -> tuple[Any, ...]:
    return type(iterator), _label_of(iterator), *map(_shape_of, iterator.sources)


def _release(iterator: Iterator) -> None:
    iterator.set_counters(None)
    inner = []
    if isinstance(iterator, Receiver):
        iterator.dispatcher.on_costs = None
    if isinstance(iterator, Interleave):
        iterator.on_open, inner = None, iterator.inner
    for source in (*iterator.sources, *inner):
        _release(source)


def _add_remote_costs(stage: Stage, costs: list[Any]) -> None:
    for place, (label, is_python, rows, cpu, wall) in enumerate(costs):
        info = StageInfo(label, Execution.PYTHON if is_python else Execution.NATIVE)
        own = stage.remote.setdefault((place, label), Stage(label, Receiver, (info,)))
        own.rows, own.cpu, own.wall = own.rows + rows, own.cpu + cpu, own.wall + wall


class Recording:
    def __init__(self) -> None:
        self._timeline = Timeline(_MOST_SPANS)
        self._lock = threading.RLock()  # guards the rest
        self._is_on = True
        self._gil_matters = threading.Event()
        self._accounts: dict[Stage, StageCounters] = {}
        self._named: list[tuple[str, Stage]] = []  # by the number of their counters
        self._places: dict[tuple[Stage, object, type], Stage] = {}
        self._timings: dict[object, tuple[DatasetTiming, Consumer]] = {}
        self._cursors: WeakValues[Cursor] = WeakValues()
        self._began = counters.now()

    def _new_account(
        self, name: str, stage: Stage, opening: StageCounters | None = None
    ) -> StageCounters:
        self._named.append((name, stage))
        return StageCounters(self._timeline, len(self._named) - 1, opening)

    def _new_stage(self, label: str, kind: type) -> Stage:
        stage = Stage(label, kind)
        opens = kind in (Generator, Records, Blocks)
        opening = self._new_account(f"open {label}", stage) if opens else None
        self._accounts[stage] = self._new_account(
            f"read {label}" if opens else label, stage, opening
        )
        return stage

    def _adopt(self, stage: Stage, iterator: Iterator) -> None:
        stage.infos = iterator.infos
        if any(info.execution is not Execution.NATIVE for info in iterator.infos):
            self._gil_matters.set()
        iterator.set_counters(self._accounts[stage])
        for position, source in enumerate(iterator.sources):
            self._adopt_below(stage, position, source)
        if isinstance(iterator, Map):
            stage.pulls_on_caller = iterator.native_puller == CALLER_PULLS
        if isinstance(iterator, Receiver):
            iterator.dispatcher.on_costs = partial(_add_remote_costs, stage)
        if isinstance(iterator, Interleave):
            stage.cycle, iterator.on_open = iterator.cycle, partial(self._adopt_below, stage, None)
            for inner in iterator.inner:
                self._adopt_below(stage, None, inner)

    def _adopt_below(self, parent: Stage, position: int | None, iterator: Iterator) -> None:
        """A `position` of None is for an interleave's datasets."""
        with self._lock:
            if not self._is_on:
                return
            place = parent, position, type(iterator)
            if place not in self._places:
                self._places[place] = self._new_stage(_label_of(iterator), type(iterator))
                (parent.inner if position is None else parent.inputs).append(self._places[place])
            self._adopt(self._places[place], iterator)

    def _new_timing(self, node: Node, root: Iterator) -> tuple[DatasetTiming, Consumer]:
        step, overhead = self._new_stage(TRAIN, Cursor), self._new_stage("next()", Cursor)
        last = self._new_stage(_label_of(root), type(root))
        timing = DatasetTiming(last, step, overhead, machine.pool_width(), node.options().threads)
        return timing, Consumer(self._accounts[step], self._accounts[overhead])

    def watch(self, cursor: Cursor, node: Node, root: Iterator, planning: int = 0) -> None:
        """Epochs with the same plan are added up. `planning` is what this one took to make."""
        with self._lock:
            if not self._is_on:
                return
            key = _shape_of(root), typed(node).cardinality
            if key not in self._timings:
                self._timings[key] = self._new_timing(node, root)
            timing, consumer = self._timings[key]
            timing.passes += 1
            consumer.waited += planning
            consumer.starting += planning
            self._adopt(timing.last, root)
            self._cursors.setdefault(id(cursor), cursor)
            cursor._report_to(consumer)

    def probe_the_gil(self) -> None:
        """Samples whether the GIL is held, on its own thread, once a Python stage has started."""
        jitter, pause = random.Random(0), _FIRST_PAUSE
        self._gil_matters.wait()
        while self._is_on:
            counters.probe_the_gil(pause * (0.5 + jitter.random()), tuple(self._accounts.values()))
            pause = min(pause * _PAUSE_GROWTH, _LONGEST_PAUSE)

    def _read(self, stage: Stage, seconds: float) -> None:
        account = self._accounts[stage]
        own = account.totals()
        parts = [own] if account.opening is None else [own, account.opening.totals()]
        stage.wall, stage.cpu = (sum(p[key] for p in parts) / SECOND for key in ("wall", "cpu"))
        for key in ("rows", "row_bytes", "most_held", "width", "depth", "chunk_rows"):
            setattr(stage, key, own[key])
        stage.length = own["length"] if own["passes"] else None
        if stage.is_python or stage.kind is Cursor:
            share = own["probes_with_gil"] / own["probes"] if own["probes"] >= _FEWEST_PROBES else 1
            stage.gil = min(stage.cpu, share * min(stage.wall, seconds))

    def stop(self) -> Measurements:
        with self._lock:
            self._is_on = False
        self._gil_matters.set()  # so that the prober ends
        for cursor in self._cursors.values():
            cursor._report_to(None)
            if (root := cursor._root) is not None:
                _release(root)
        seconds = (counters.now() - self._began) / SECOND
        for stage in self._accounts:
            self._read(stage, seconds)
        for timing, consumer in self._timings.values():
            timing.steps, timing.away = consumer.steps, consumer.away / SECOND
            timing.waited, timing.starting = consumer.waited / SECOND, consumer.starting / SECOND

        timings = [timing for timing, _ in self._timings.values()]
        stages = [stage for timing in timings for stage in timing.last.walk()]
        stages += [timing.overhead for timing in timings] + [timing.step for timing in timings]
        places = {stage: place for place, stage in enumerate(stages)}
        spans = self._timeline.close().copy()
        spans[:, :2] = (spans[:, :2] - self._began).clip(0)
        names = [(name, places[stage]) for name, stage in self._named]
        return Measurements(seconds, timings, spans, names, len(spans) == _MOST_SPANS)
