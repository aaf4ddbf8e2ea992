"""`take_while`, `unique` and `ignore_errors`."""

import math
from typing import NoReturn

from ..._base.errors import is_lack_of_resources, may_not_recur
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.core.run import Run
from ..._runtime.iterators import filters
from ..._types.spec import Spec, child_layout
from ..piece import Mode, Piece
from ..planner import Planner
from .node import Node, Unary
from .repeat import Repeat

#: Errors in a row: more than chance gives in a short epoch, and what stands for an unknown one.
_ENOUGH_FOR_CHANCE, _LONGEST_FAILING_RUN = 1000, 100_000


def stripping(run: Run, spec: Spec | None) -> LayoutPlans:
    """For rows that are a tuple of keys and, last, the element."""
    return LayoutPlans(
        run, lambda layout: LayoutPlan(child_layout(layout, -1)), spec and [spec.layout()]
    )


class TakeWhile(Unary):
    """Its source gives (verdict, element)."""

    may_end = True

    def describe(self) -> str:
        return "take_while"

    def spec(self) -> Spec:
        return self.source.inputs[0].spec()

    def lower(self, plan: Planner) -> Piece:
        piece = self.source.lower(plan)
        rows, mode = plan.finish(piece)
        plan.line(self.label)
        strip = stripping(plan.run, piece.spec)
        iterator = filters.TakeWhile(plan.run, self.label, rows, strip, mode is Mode.RUNS_PYTHON)
        return Piece(iterator, piece.spec and piece.spec.child(-1), mode)


class Unique(Unary):
    def __init__(self, source: Node) -> None:
        super().__init__(source)
        spec = source.known_spec()
        if spec and (
            spec.structure.width != 1
            or spec.leaves[0].shape
            or spec.leaves[0].dtype.kind not in "biuO"
        ):
            raise TypeError(f"unique takes single integers or strings, got {spec.nested()}")

    def describe(self) -> str:
        return "unique"

    def lower(self, plan: Planner) -> Piece:
        return self.on_top(plan, lambda rows: filters.Unique(plan.run, self.label, rows))


class _Skipped:
    def __init__(self, logs_each: bool) -> None:
        self.logs_each, self.count, self.first = logs_each, 0, ""

    def add(self, error: BaseException) -> None:
        text = " ".join([f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ())])
        self.count += 1
        self.first = self.first or text
        if self.logs_each:
            import logging

            logging.getLogger("pipeline").warning("skipped an element: %s", text)

    def report(self) -> str | None:
        if not self.count or self.logs_each:
            return None
        return f"ignore_errors skipped {self.count} element(s); the first was {self.first}"


class IgnoreErrors(Unary):
    def __init__(self, source: Node, logs_each: bool) -> None:
        super().__init__(source)
        self.logs_each = logs_each

    def describe(self) -> str:
        return "ignore_errors"

    def _errors_in_an_epoch(self) -> float:
        """So many in a row show that an endless input will give nothing else."""
        if not self.source.is_endless:
            return math.inf
        repeated = (node.source for node in self.walk() if isinstance(node, Repeat))
        counts = [node.cardinality() for node in repeated]
        is_known = counts and min(counts) >= 0
        return max(_ENOUGH_FOR_CHANCE, 2 * sum(counts)) if is_known else _LONGEST_FAILING_RUN

    def lower(self, plan: Planner) -> Piece:
        skipped = plan.tallies.setdefault(
            self if not plan.depth else self.logs_each, _Skipped(self.logs_each)
        )
        if skipped.report not in plan.run.reports:
            plan.run.reports.append(skipped.report)
        caching, most = plan.caching, self._errors_in_an_epoch() if plan.is_real else math.inf

        is_repeated = self in plan.repeated or any(isinstance(n, Repeat) for n in self.walk())
        needs_an_element = is_repeated and plan.is_real and not plan.depth
        latest: list[BaseException] = []

        def give_up(error: BaseException, reason: str) -> NoReturn:
            error.add_note(f"ignore_errors does not skip it, since {reason}")
            raise error

        def drop(error: BaseException, in_a_row: int) -> None:
            if is_lack_of_resources(error):
                give_up(error, "no element is at fault")
            if in_a_row >= most:
                give_up(error, f"{in_a_row} elements in a row failed")
            if caching is not None and may_not_recur(error):
                caching.note_outage(error)
            skipped.add(error)
            latest[:] = [error] * needs_an_element

        def refuse_epoch() -> None:
            if latest:
                give_up(latest.pop(), "every element of a repeated epoch failed")

        return self.on_top(
            plan, lambda rows: filters.IgnoreErrors(plan.run, self.label, rows, drop, refuse_epoch)
        )
