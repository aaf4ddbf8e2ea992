"""Finds the longest native segment that starts at a unit."""

import ast
from collections.abc import Mapping
from typing import Any

from ..._runtime.core.patterns import Pattern, Same
from ..frontend.trace import NotTraced
from . import costs
from .body import Body, Span
from .patterns import pattern_of
from .segments import Budget, Failure, Role, Segment, trace_segment
from .units import CALL_WEIGHT, weight


class Search:
    def __init__(self, body: Body, budget: Budget, *, is_stage: bool, optimized: bool) -> None:
        """`is_stage` says that it is a map's function, and not one that such a function calls."""
        self._body, self._budget = body, budget
        self._is_stage, self._optimized = is_stage, optimized
        self._given = {**body.target.defaults(), **body.bound}
        self._lookups = {n for u, own in zip(body.units, body.writes) if u.is_lookup for n in own}
        #: The units that must be Python.
        self.blockers: dict[int, NotTraced] = {}

    def _pattern(self, name: str, variables: Mapping[str, Any]) -> Pattern | None:
        if name not in variables:
            return None
        value = variables[name]
        is_given = name in self._given and value is self._given[name]
        is_fixed = is_given or (name in self._lookups and type(value) not in (int, float))
        return Same(value) if is_fixed else pattern_of(value)

    def _limit(self, start: int, variables: Mapping[str, Any]) -> int:
        """The first unit that cannot be native, as far as can be told without tracing."""
        body, checked = self._body, set[str]()
        for index in range(start, len(body.units)):
            if index in self.blockers or not body.may_be_native(index):
                return index
            needed = () if body.units[index].is_lookup else body.needs(index) - checked
            if any(self._pattern(name, variables) is None for name in needed):
                return index
            checked.update(needed, body.writes[index])
        return len(body.units)

    def _block(self, failure: Failure, span: Span) -> int:
        """Gives the end of the next span to try."""
        self._budget.failures -= 1
        if failure.why.has_too_many_paths:
            return (span.start + span.end) // 2
        if (unit := failure.unit) is None:
            return span.end - 1
        if self._body.units[unit].is_lookup:  # which can wait, with the unit that uses it
            (name,) = self._body.writes[unit]
            unit = min(
                (i for i in range(unit, span.end) if name in self._body.needs(i)), default=unit
            )
        self.blockers[unit] = failure.why
        return unit

    def _compiled(self, segment: Segment) -> Segment | None:
        if not costs.pays(segment.traced, segment.guard.cost):
            return None
        segment.compile(optimized=self._optimized)
        return segment if segment.traced.guard.holds() else None

    def blame_only_call(self, why: NotTraced) -> None:
        """For a function that has failed to trace. If it only wraps one call, that is the cause."""
        units = self._body.units
        calls = [i for i, u in enumerate(units) for n in ast.walk(u.node) if type(n) is ast.Call]
        if len(calls) == 1 and units[0].statement is units[-1].statement:
            self.blockers[calls[0]] = why

    def has_work_from(self, start: int) -> bool:
        return sum(weight(unit.node) for unit in self._body.units[start:]) >= CALL_WEIGHT

    def may_end_natively(self, start: int) -> bool:
        """Whether there is work after `start`, and after each unit that is known to be Python."""
        body = self._body
        later = range(start, len(body.units))
        last = max([start, *self.blockers, *(i for i in later if not body.may_be_native(i))])
        return self.has_work_from(last + 1)

    def block_changing_reads(self, segment: Segment) -> bool:
        """Leaves to Python the units that name what has changed. False if none does."""
        changed, before = segment.traced.guard.changed_names(), len(self.blockers)
        filename = self._body.target.function.__code__.co_filename
        for index in range(segment.span.start, segment.span.end):
            node = self._body.units[index].node
            spelled = (getattr(n, "id", None) or getattr(n, "attr", None) for n in ast.walk(node))
            for name in sorted(changed.intersection(spelled))[:1]:
                reason = f"`{name}` changes from row to row"
                self.blockers[index] = NotTraced(reason, f"{filename}:{node.lineno}")
        return len(self.blockers) > before

    def retraced(self, segment: Segment) -> Segment | None:
        """For what the function captures now."""
        found = trace_segment(self._body, segment.span, segment.patterns, segment.role, Budget())
        return self._compiled(found) if isinstance(found, Segment) else None

    def find(
        self, start: int, variables: Mapping[str, Any], *, owns_inputs: bool = False
    ) -> tuple[Segment | None, int]:
        """The segment, if any pays, and the first unit that is still to be decided."""
        body, end = self._body, self._limit(start, variables)
        role = Role(owns_inputs, self._is_stage)
        while end > start and not self._budget.is_spent:
            if sum(weight(unit.node) for unit in body.units[start:end]) < CALL_WEIGHT:
                break
            span = body.span(start, end, owns_inputs=owns_inputs)
            patterns = tuple(filter(None, (self._pattern(name, variables) for name in span.inputs)))
            if len(patterns) < len(span.inputs) or body.units[end - 1].is_lookup:
                end -= 1
            elif isinstance(
                found := trace_segment(body, span, patterns, role, self._budget), Failure
            ):
                end = self._block(found, span)
            elif found.shares_memory(tuple(variables[name] for name in span.inputs)):
                end = self._block(Failure(NotTraced("its inputs share memory"), None), span)
            else:
                return self._compiled(found), end
        return None, start + 1
