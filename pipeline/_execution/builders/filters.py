"""`take_while` and `ignore_errors`."""

import math
from typing import NoReturn

from ..._base.errors import is_lack_of_resources, is_transient
from ..._plan.analysis.typed import Effect, TypedNode
from ..._plan.logical.filters import IgnoreErrors, TakeWhile
from ..._plan.logical.repeat import Repeat
from ..._plan.physical.operators import Operator
from ..._runtime.core.iterator import Iterator
from ..._runtime.core.layout_plans import LayoutPlan, LayoutPlans
from ..._runtime.iterators import filters
from ..._types.spec import child_layout
from ..iteration import Context
from .registry import Inputs, builds, is_lockstep

#: Errors in a row: more than chance gives in a short epoch, and the limit if its length is unknown.
_ENOUGH_FOR_CHANCE, _LONGEST_FAILING_RUN = 1000, 100_000


def without_keys(operator: Operator, context: Context) -> LayoutPlans:
    """For a Keyed node, whose input's last part is the element."""
    spec = operator.use.typed.inputs[0].spec
    return LayoutPlans(
        context.run, lambda layout: LayoutPlan(child_layout(layout, -1)), spec and [spec.layout()]
    )


@builds(TakeWhile)
def _take_while(node: TakeWhile, operator: Operator, inputs: Inputs, context: Context) -> Iterator:
    label, plans = operator.info.label, without_keys(operator, context)
    return filters.TakeWhile(context.run, label, inputs[0], plans, is_lockstep(operator))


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


def _errors_in_an_epoch(typed: TypedNode) -> float:
    """So many in a row show that an endless input will give nothing else."""
    if not typed.is_endless:
        return math.inf
    counts = [each.inputs[0].cardinality for each in typed.walk() if isinstance(each.node, Repeat)]
    is_known = counts and min(counts) >= 0
    return max(_ENOUGH_FOR_CHANCE, 2 * sum(counts)) if is_known else _LONGEST_FAILING_RUN


def _refuse(error: BaseException, reason: str) -> NoReturn:
    error.add_note(f"ignore_errors does not skip it, since {reason}")
    raise error


@builds(IgnoreErrors)
def _ignore_errors(
    node: IgnoreErrors, operator: Operator, inputs: Inputs, context: Context
) -> Iterator:
    scope, run, outages = operator.use.scope, context.run, context.iteration.outages
    key = node.logs_each if scope.depth else node
    skipped = context.iteration.skipped.setdefault(key, _Skipped(node.logs_each))
    if skipped.report not in run.reports:
        run.reports.append(skipped.report)
    most = _errors_in_an_epoch(operator.use.typed) if context.is_for_consumer else math.inf
    is_repeated = scope.is_repeated or Effect.REPEATS in operator.use.typed.all_effects
    needs_an_element = is_repeated and context.is_for_consumer and not scope.depth
    latest: list[BaseException] = []

    def drop(error: BaseException, in_a_row: int) -> None:
        if is_lack_of_resources(error):
            _refuse(error, "no element is at fault")
        if in_a_row >= most:
            _refuse(error, f"{in_a_row} elements in a row failed")
        cache = scope.cache if scope.cache and is_transient(error) else None
        while cache is not None:
            outages.setdefault(cache, error)
            cache = cache.outer
        skipped.add(error)
        latest[:] = [error] * needs_an_element

    def refuse_epoch() -> None:
        if latest:
            _refuse(latest.pop(), "every element of a repeated epoch failed")

    return filters.IgnoreErrors(run, operator.info.label, inputs[0], drop, refuse_epoch)
