"""Lowers a graph to iterators. Each node lowers itself, with these services."""

import copy
from collections.abc import Callable, Mapping, Sequence
from collections.abc import Iterator as Yields
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from .._base import machine
from .._base.checks import AUTOTUNE
from .._compiler.frontend.guards import Binding
from .._compiler.frontend.trace import Traced
from .._execution.budgets import Limits
from .._io.fs.downloads import MOST_BYTES_AHEAD, Downloads
from .._runtime.core import native
from .._runtime.core.draws import Seed
from .._runtime.core.iterator import Iterator
from .._runtime.core.program import Program
from .._runtime.core.run import Run
from .._runtime.core.stacker import Stacker
from .._runtime.core.structure import Layout
from .._runtime.core.transform import Fallbacks, Step, Transform
from .._runtime.core.tuning import ConcurrencyLimiter
from .._runtime.iterators import prefetch
from .._runtime.iterators.batch import Batch
from .._runtime.iterators.filters import IgnoreErrors
from .._runtime.iterators.group import Group
from .._runtime.iterators.indices import Indices
from .._runtime.iterators.map import Map
from .._runtime.iterators.prefetch import Prefetch
from .._runtime.iterators.repeat import Repeat
from .._runtime.iterators.subsets import Take
from .._types.options import Options
from .._types.spec import Spec
from . import advice, checks, maps
from .advice import Advice
from .captures import Capture, of_traces
from .piece import Batching, Mode, Piece, Positions, Stage
from .report import Line
from .seeds import InnerSeedAllocator, Randomness, SeedAllocator

READ_AHEAD = "read ahead"


def _map_that_fills(rows: Iterator | None) -> Map | None:
    """The map whose results reach a batch of `rows` in the order that it writes them."""
    while isinstance(rows, Take | Repeat | IgnoreErrors):
        rows = rows.input
    return rows if isinstance(rows, Map) and not rows.transform.filters else None


def _stacker_that_copies(batches: Iterator) -> Stacker | None:
    if not isinstance(batches, Batch | Group):
        return None
    copies = (
        batches.stacker.pads or isinstance(batches, Group) or not _map_that_fills(batches.input)
    )
    return batches.stacker if copies else None


def _step_of(stage: Stage, function: Callable[..., Any], elsewhere: Any = None) -> Step:
    is_python = stage.traced is None and stage.advice is not None
    inspect = checks.inspector(stage.function, stage.advice) if is_python else None
    return Step(function, stage.label, stage.seed, stage.unpacks, stage.filters, elsewhere, inspect)


class Planner:
    def __init__(
        self, options: Options, ledger: SeedAllocator, *, peeking: bool = False, alone: bool = False
    ) -> None:
        """With `peeking`, Python stages run on the caller's thread and keep what they compute.

        With `alone`, no other thread is used at all.
        """
        self.limits = Limits(options, alone=alone)
        native.add_cores(machine.cores_of_openmp())
        native.set_pool_width(self.limits.cores)
        self.run = Run(self.limits.budget, options._chunk_rows or 0)
        self.downloads = Downloads(min(self.limits.budget.bytes // 4, MOST_BYTES_AHEAD), self.run)
        self.optimized = options.optimize is not False
        self.ledger = ledger
        self.peeking = peeking
        #: The iterators will run, so warnings about them are due.
        self.is_real = False
        self.is_scratch = False
        #: What nodes count over a whole pass, inner datasets included.
        self.tallies: dict[object, Any] = {}
        self.python_may_overlap = not (peeking or alone)
        self.lines: list[Line] = []
        self.bindings: list[Binding] = []
        self.traces: dict[tuple[int, Spec], Traced] = {}
        self.depth = 0
        #: How many times the repeats above the node being lowered will run it.
        self.passes = 1
        #: A `global_shuffle` above needs the node being lowered to stay as Positions.
        self.needs_positions = False
        #: In a traced inner dataset: where each source's arguments start.
        self.arguments: dict[Any, int] = {}
        #: Of the nearest cache above the node being lowered.
        self.caching: checks.Caching | None = None
        #: What must be looked at again during the pass. None if it has only one epoch.
        self.captures: list[Capture] | None = None
        #: In a traced inner dataset: the counts of its `interleave`.
        self.fallbacks: Fallbacks | None = None
        #: The nodes that every element of the nearest `repeat` above comes through.
        self.repeated: list[Any] = []
        #: A shard above takes a part, so every process must have the same order.
        self.is_sharded = False
        #: In a resumed pass: for each generator, checksums of what may be its first element.
        self.first_elements: Mapping[Any, Sequence[str]] = {}
        #: Under a reader's `shard=`: its index and count.
        self.share_of_files = 0, 1

    @classmethod
    def scratch(cls) -> "Planner":
        """For lowering a graph only to learn about it."""
        planner = cls(Options(), SeedAllocator(None))
        planner.is_scratch = True
        return planner

    def python_input(self, piece: Piece) -> Iterator:
        """The finished input of a stage that runs Python."""
        return self.ready_for_python(*self.finish(piece))

    def inner(self, built_after: int, traces: dict[Any, Any] | None = None) -> "Planner":
        """For a dataset that `interleave` opens. Instances of one template share `traces`."""
        planner = copy.copy(self)
        planner.traces = {} if traces is None else traces
        planner.ledger = InnerSeedAllocator(built_after)
        planner.lines, planner.bindings, planner.share_of_files = [], [], (0, 1)
        planner.depth, planner.passes, planner.needs_positions = self.depth + 1, 1, False
        return planner

    @contextmanager
    def setting(self, **values: Any) -> Yields[None]:
        before = {name: getattr(self, name) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(before)

    def line(self, label: str, *notes: str, runs_as: str = "native", node: Any = None) -> Line:
        self.lines.append(Line(label, self.depth, runs_as, list(notes), node=node))
        return self.lines[-1]

    def if_random(self, label: str) -> str | None:
        """The error for a function here that draws at random, if that is one."""
        return self.caching.if_random(label) if self.caching and self.is_real else None

    @property
    def is_watching(self) -> bool:
        return self.captures is not None and self.caching is None

    def watch(self, *captures: Capture) -> None:
        if self.captures is not None and self.is_watching:
            self.captures += captures

    def fallbacks_of(self, adviser: Advice | None) -> Fallbacks | None:
        is_own = self.fallbacks is None and self.is_real
        return adviser.count_fallbacks() if adviser and is_own else self.fallbacks

    def transform_of(
        self, step: Step, program: Program | None, traces: list[Traced], adviser: Advice | None
    ) -> Transform:
        """For a function that is no map's. If what it captured changes, Python takes over."""
        fallbacks = self.fallbacks_of(adviser)
        transform = Transform(self.run, [step], program=program, fallbacks=fallbacks)

        def leave_to_python() -> list[Traced]:
            transform.replace(None)
            return []

        if self.is_watching:
            self.watch(*of_traces((), traces, leave_to_python))
        return transform

    def seed(self, randomness: Randomness) -> Seed:
        return self.ledger.take(randomness, self.passes)

    def may_move_before_stages(self, piece: Piece) -> bool:
        """Whether rows may be chosen or reordered before the piece's maps compute them."""
        if self.needs_positions or not piece.stages:
            return True
        return piece.stages_are_pure_maps and (self.optimized or piece.stages[-1].is_source)

    def past_filters(self, piece: Piece) -> Piece:
        """The same piece, with only the maps after its last filter still open."""
        end = max((at + 1 for at, stage in enumerate(piece.stages) if stage.filters), default=0)
        if not end:
            return piece
        iterator, mode = self.finish(replace(piece, stages=piece.stages[:end]))
        return Piece(iterator, piece.spec, mode, piece.stages[end:])

    def add_stage(self, piece: Piece, stage: Stage) -> Piece:
        if stage.traced is None and stage.may_trace and stage.spec is not None:
            key = (id(stage.function), stage.spec)
            reusable = self.depth and not stage.filters
            stage.traced = self.traces.get(key) if reusable else None
            stage.traced = stage.traced or maps.trace_stage(stage, stage.spec)
            if stage.traced is not None and reusable:
                self.traces[key] = stage.traced
        elif stage.traced is None and stage.may_trace:
            stage.line.runs_as = "later"
            stage.line.notes.append("traced when its first element arrives")
            if stage.advice is not None and stage.advice.late_outcome:
                stage.line.notes.append(f"last time it was {stage.advice.late_outcome}")
        if stage.advice is not None:
            stage.line.notes += stage.advice.on_fallbacks()
        if stage.traced is not None:
            checks.check_draws(stage.traced, stage.if_random)
            self.bindings += stage.traced.guard.bindings
            before = None if stage.is_source else stage.spec
            stage.line.notes += advice.on_float64(before, stage.traced.spec)
        spec = piece.spec if stage.filters else None if stage.traced is None else stage.traced.spec
        return replace(piece, stages=[*piece.stages, stage], spec=spec)

    def base_of(self, piece: Piece) -> Iterator:
        base = piece.base
        if isinstance(base, Positions) and base.read is not None:
            return base.read(base)
        if isinstance(base, Positions):
            return Indices(self.run, base.label, base.count, list(base.steps), base.origin)
        return base

    def finish(self, piece: Piece) -> tuple[Iterator, Mode]:
        """The piece's iterator, with its maps applied."""
        iterator, mode = self.base_of(piece), piece.mode
        for group in maps.merged(piece.stages, optimized=self.optimized):
            if fetch := group[0].fetch:
                iterator = fetch(iterator)
            else:
                iterator, mode = self._apply(iterator, mode, group)
        return iterator, mode

    def finish_for_batches(
        self, piece: Piece, size: int, *, keeps_tensors: bool = True
    ) -> tuple[Iterator, Mode]:
        for stage in piece.stages[-1:]:
            stage.batching = Batching(keeps_tensors) if self.optimized else None
        iterator, mode = self.finish(piece)
        if self.optimized and (producer := _map_that_fills(iterator)):
            producer.write_into_batches(size)
            if piece.stages and piece.stages[-1].traced:
                piece.stages[-1].line.notes.append("writes into the batch")
        return iterator, mode

    def read_ahead(
        self,
        iterator: Iterator,
        mode: Mode,
        size: int = AUTOTUNE,
        *,
        label: str = READ_AHEAD,
        node: Any = None,
        role: str = "prefetch",
        gate: ConcurrencyLimiter | None = None,
    ) -> tuple[Iterator, Mode]:
        """What is tuned is remembered with `node`, under `role`."""
        if mode is Mode.NATIVE:
            stacker = _stacker_that_copies(iterator) if self.optimized else None
            slots = size if size == AUTOTUNE else max(size, 2)
            freedom = self.limits.for_prefetch(slots, node, role, copies=stacker is not None)
            ring = Prefetch(self.run, label, iterator, prefetch.ANYONE_PULLS, freedom)
            if stacker is not None:
                ring.take_over_stacking(stacker)
            return ring, mode
        if not self.python_may_overlap:
            return iterator, mode
        freedom, rows = self.limits.for_prefetch(size, node, role), max(size, 0)
        ring = Prefetch(self.run, label, iterator, prefetch.FEEDER_PULLS, freedom, rows, gate)
        return ring, Mode.WAITS_FOR_PYTHON

    def ready_for_python(self, iterator: Iterator, mode: Mode, node: Any = None) -> Iterator:
        """Native work goes on while Python, or the training loop, has the last rows."""
        if mode is not Mode.NATIVE or isinstance(iterator, Prefetch | Indices):
            return iterator
        return self.read_ahead(iterator, mode, node=node)[0]

    def _watcher(self) -> Callable[[Transform, list[Stage]], None]:
        captures, run, optimized, is_inner = self.captures, self.run, self.optimized, self.depth > 0

        def watch(transform: Transform, group: list[Stage]) -> None:
            def retrace() -> list[Traced]:
                stages = maps.retraced(group)
                program = maps.compile_stages(stages, run, optimized=optimized) if stages else None
                transform.replace(program)
                return [stage.traced for stage in stages or () if stage.traced]

            nodes = [] if is_inner else [stage.line.node for stage in group if not stage.is_source]
            traces = [stage.traced for stage in group if stage.traced and stage.is_watched]
            if captures is not None:
                captures.extend(of_traces(nodes, traces, retrace))

        return watch

    def _compiler(
        self, stage: Stage, on_trace: Callable[[list[Stage]], None]
    ) -> Callable[[Layout, list[int]], Program | None]:
        optimized, run = self.optimized, self.run
        adviser = stage.advice if self.is_real else None

        def compile_for(layout: Layout, ranks: list[int]) -> Program | None:
            spec = Spec.from_ranks(layout, ranks)
            traced = maps.trace_stage(stage, spec)
            if adviser is not None:
                adviser.late_outcome = "native" if traced else f"Python, {stage.line.why_python}"
            if traced is None:
                return None
            checks.check_draws(traced, stage.if_random)
            on_trace(group := [replace(stage, spec=spec, traced=traced)])
            return maps.compile_stages(group, run, optimized=optimized)

        return compile_for

    def _apply(self, iterator: Iterator, mode: Mode, group: list[Stage]) -> tuple[Iterator, Mode]:
        last, spec = group[-1], group[0].spec
        asked = self.python_may_overlap and any(stage.parallelism for stage in group)
        program = compiler = None
        watch = self._watcher()
        if isinstance(last.traced, Traced) and spec is not None:
            program = maps.compile_stages(group, self.run, optimized=self.optimized)
            for stage in group[:-1]:
                stage.line.notes.append("merged with the next")
        elif spec is None and last.may_trace:
            compiler = self._compiler(last, lambda stages: watch(transform, stages))
            if asked and mode is Mode.RUNS_PYTHON:
                # Its first row is pulled before its ring exists, but from the same thread.
                iterator, mode = self.read_ahead(iterator, mode)
        else:
            iterator = self.ready_for_python(iterator, mode)

        calls, node = maps.calls_of(stage.parallelism for stage in group), group[0].line.node
        in_processes = last.in_processes if program is None else None
        limit = self.limits.for_processes if in_processes else self.limits.for_python_map
        python = limit(calls, node) if asked else None
        if python and program is None and self.is_real and calls > python.width:
            advice.on_fewer_threads(last.label, calls, python.width)
        if mode is Mode.NATIVE:
            puller = prefetch.ANYONE_PULLS
        elif asked or (mode is Mode.WAITS_FOR_PYTHON and self.python_may_overlap):
            puller = prefetch.FEEDER_PULLS
        else:
            puller = prefetch.CALLER_PULLS
        steps = [_step_of(stage, stage.in_python) for stage in group]
        is_shared = python and program is None and not in_processes and calls != 1
        if is_shared and self.is_real and last.advice is not None:
            checks.check_threads(last.function, last.label, last.advice)
        if in_processes:
            one, many = in_processes(count := self.limits.processes(calls), last.batching)
            steps = [_step_of(last, one, many)]
            last.line.notes.insert(0, f"in {count} process{'es' * (count > 1)}")
            last.line.processes = count
        elif program is None and compiler is None:
            width = "tuned" if calls == AUTOTUNE or python is None else python.width
            last.line.notes.insert(0, f"on {width} threads" if asked else "one element at a time")

        advisers = (stage.advice for stage in reversed(group) if stage.advice)
        fallbacks = self.fallbacks_of(next(advisers, None))
        transform = Transform(
            self.run, steps, program=program, compiler=compiler, fallbacks=fallbacks
        )
        watch(transform, group)
        applied = Map(
            self.run,
            last.label,
            iterator,
            transform,
            native_puller=puller,
            native=self.limits.for_native_map(calls, node),
            python=python,
            lockstep=mode is Mode.RUNS_PYTHON,
            may_merge=self.optimized,
        )
        applied.lines = tuple(stage.line for stage in group)
        if program is None and last.advice is not None and self.is_real and not last.is_source:
            applied.watch(partial(last.advice.on_slow, last.line), advice.PATIENCE)
        if program is None:
            return applied, Mode.WAITS_FOR_PYTHON if asked else Mode.RUNS_PYTHON
        return applied, Mode.WAITS_FOR_PYTHON if puller == prefetch.FEEDER_PULLS else mode
