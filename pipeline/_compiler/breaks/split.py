"""A function that runs its pure parts natively.

Only a run can tell the types that Python statements give. So the first row to reach a unit decides
whether a segment starts there, and already runs it natively.
"""

import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from types import MethodType
from typing import Any, NamedTuple

from ..._types.spec import Spec
from ..frontend.trace import NotTraced, Traced, arguments_of
from ..introspection.origins import Origin, origin_of
from .body import Body, body_of
from .callables import has_parts, is_users_own, rebound, target_of
from .entry import AHEAD, RESULT, TAIL, entry_of
from .patterns import leaf_of_spec
from .search import Search
from .segments import Budget, Segment
from .sites import Site, call_sites
from .tail import Tail, tail_of

_DEEPEST_CALL, _MOST_CALLEES, _CALLEES_FAILURES = 4, 32, 12
#: After this many rows, a segment whose captured values have changed is traced again. It doubles.
_FIRST_PATIENCE = 16
_END = "<end>"


class Head(NamedTuple):
    """A first segment that can run as a stage of its own, ahead of the rest."""

    segment: Segment
    #: It gives `(element, outputs)`, for `SplitFunction.call`.
    traced: Traced


class _Slot:
    """A span's current segment."""

    def __init__(self, number: int, segment: Segment) -> None:
        self.number, self.segment, self.rows, self.patience = number, segment, 0, _FIRST_PATIENCE
        self.has_failed = False


class SplitFunction:
    """`call` has the effects of `function`. The thread must be running a map's row."""

    #: Called from the function's own frame, so that it sees those variables.
    variables = staticmethod(locals)

    def __init__(
        self,
        function: Callable[..., Any],
        body: Body,
        optimized: bool,
        caller: "SplitFunction | None" = None,
    ) -> None:
        self.function, self._body, self._optimized, self._caller = function, body, optimized, caller
        self._parts = body.target.parts()
        self._depth: int = caller._depth + 1 if caller else 0
        #: All callees share one, so that they cannot use up the map's own.
        self._for_callees: Budget = caller._for_callees if caller else Budget(_CALLEES_FAILURES)
        budget = self._for_callees if caller else Budget()
        self._lock: threading.RLock = caller._lock if caller else threading.RLock()
        self._search = Search(body, budget, is_stage=caller is None, optimized=optimized)
        self.head: Head | None = None
        # The lock guards changes to the rest.
        #: By their first units.
        self._slots: dict[int, _Slot] = {}
        #: By their numbers, with any that were dropped, which a row may still be about to run.
        self._all_slots: list[_Slot] = []
        self._decided = 0
        self._tail: tuple[Segment | None, Tail | None] = None, None
        self._sites = list(call_sites(body)) if self._depth < _DEEPEST_CALL else []
        #: For each site that has been reached: its callees by identity, each with its split form.
        self._callees: dict[Site, dict[object, tuple[object, SplitFunction | None]]] = {}
        self._call: Callable[..., Any] | None = None

    def call(self, args: tuple[Any, ...], ahead: Any, tail: Tail | None) -> Any:
        """`ahead` is what `head` gave, if anything. With a `tail`, it may return `Unfinished`."""
        call = self._call or self._write()
        if call is self.function or (ahead is None and tail is None):
            return call(*args)
        return call(*args, **{AHEAD: ahead, TAIL: tail})

    @property
    def may_have_tail(self) -> bool:
        if self._decided < len(self._body.units):
            return self._search.may_end_natively(self._decided)
        return self.tail() is not None

    def tail(self) -> Tail | None:
        """Known once a row has reached the function's end."""
        with self._lock:
            last = [*self._slots.values()][-1].segment if self._slots else None
            if last is not self._tail[0]:
                tail = tail_of(self._body, last, optimized=self._optimized) if last else None
                self._tail = last, tail
            return self._tail[1]

    def _split_callees(self, site: Site | None = None) -> list["SplitFunction"]:
        sites = self._callees.copy().values() if site is None else [self._callees[site]]
        return [split for known in sites for _, split in known.copy().values() if split]

    def _open_sites(self) -> set[Site]:
        """Those in Python units at which a callee is, or may yet be, split."""
        spans = [slot.segment.span for slot in self._slots.values()]
        return {
            site
            for unit, site in self._sites
            if not any(span.start <= unit < span.end for span in spans)
            if site not in self._callees or not all(f.is_whole for f in self._split_callees(site))
        }

    @property
    def is_whole(self) -> bool:
        """It is known that none of it will run natively."""
        with self._lock:
            if self._slots or self._decided < len(self._body.units):
                return False
            return not self._open_sites()

    def _write(self) -> Callable[..., Any]:
        with self._lock:
            call = self.function
            if not self.is_whole:
                spans = {slot.number: slot.segment.span for slot in self._slots.values()}
                entry = entry_of(self._body, spans, self._decided, self._open_sites(), self)
                call = rebound(self.function, entry)
            self._call = call
            return call

    def _changed(self) -> None:
        self._call = None
        if self._caller is not None:
            self._caller._changed()

    def _decide(self, variables: Mapping[str, Any], *, owns_inputs: bool = False) -> Segment | None:
        segment, end = self._search.find(self._decided, variables, owns_inputs=owns_inputs)
        if segment is not None:
            self._all_slots.append(_Slot(len(self._all_slots), segment))
            self._slots[self._decided] = self._all_slots[-1]
        self._decided = end if self._search.has_work_from(end) else len(self._body.units)
        self._changed()
        return segment

    def decide_head(self, spec: Spec, why: NotTraced) -> None:
        """For a map whose input has a known spec, before any row."""
        self._search.blame_only_call(why)
        leaves, target = list(map(leaf_of_spec, spec.leaves)), self._body.target
        signature = inspect.signature(target.function, follow_wrapped=False)
        given = arguments_of(spec.structure.pack(leaves))
        try:
            bound = signature.bind(*target.args, *given, **target.keywords)
        except TypeError:  # which each row will raise
            return
        bound.apply_defaults()
        segment = self._decide(bound.arguments, owns_inputs=True)
        if segment is not None and not segment.guard.reads_in_place:
            self.head = Head(segment, segment.for_elements(spec, leaves))

    def enter(
        self, unit: int, variables: Mapping[str, Any], done: dict[str, Any] | None
    ) -> dict[str, Any] | None:
        """Called before each undecided unit. Gives the variables of a segment that has run it."""
        if done is not None and unit < done[_END]:
            return done
        with self._lock:
            if unit == self._decided:
                self._decide(variables)
            slot = self._slots.get(unit)
        if slot is None or not {*(span := slot.segment.span).inputs} <= variables.keys():
            return None
        values = tuple(variables[name] for name in span.inputs)
        if (outputs := self.run(slot.number, values)) is None:
            return None
        return {_END: span.end, **dict(zip([RESULT] if span.returns else span.outputs, outputs))}

    def _decide_again(self, slot: _Slot) -> None:
        """Splits a segment again, around the units that read what has changed."""
        start = slot.segment.span.start
        with self._lock:
            if self._slots.get(start) is slot and self._search.block_changing_reads(slot.segment):
                self._slots = {unit: kept for unit, kept in self._slots.items() if unit < start}
                self._decided, self.head = start, self.head if start else None
                self._changed()

    def _renewed(self, slot: _Slot) -> Segment | None:
        """For a segment whose guard has failed."""
        if slot.rows < slot.patience:
            if not slot.has_failed:
                slot.has_failed = True
                self._decide_again(slot)
            return None
        slot.rows, slot.patience = 0, 2 * slot.patience
        renewed = self._search.retraced(slot.segment)
        slot.segment = renewed or slot.segment
        return renewed

    def run(
        self, number: int, values: tuple[Any, ...], ahead: Any = None, tail: Tail | None = None
    ) -> list[Any] | None:
        """Python may have changed anything, so the guard is checked for each row."""
        slot = self._all_slots[number]
        slot.rows += 1
        segment = current if (current := slot.segment).guard.holds() else self._renewed(slot)
        if segment is None:
            return None
        if ahead is not None and not (self.head and self.head.segment is segment):
            ahead = None
        return segment.run(values, ahead, tail is not None and tail.segment is segment)

    def callee(self, site: Site, function: Any) -> Any:
        """What to call in place of `function`. A package's seldom pay for the search."""
        is_method = type(function) is MethodType
        key = (id(function.__func__), id(function.__self__)) if is_method else id(function)
        known = self._callees.get(site) or {}
        if key not in known and len(known) < _MOST_CALLEES:
            with self._lock:
                target = None if self._for_callees.is_spent else target_of(function)
                body = body_of(target) if target and is_users_own(target.function) else None
                split = SplitFunction(function, body, self._optimized, self) if body else None
                known = self._callees.setdefault(site, {})
                known.setdefault(key, (function, split))
                self._changed()
        split = known[key][1] if key in known else None
        return function if split is None else split._call or split._write()

    def _family(self) -> Iterator["SplitFunction"]:
        yield self
        for callee in self._split_callees():
            yield from callee._family()

    def holds(self) -> bool:
        """Whether splitting it afresh would give the same segments."""
        if self.head is not None and self._slots[0].segment is not self.head.segment:
            return False
        return all(
            has_parts(each.function, each._parts)
            and all(slot.segment.guard.holds() for slot in each._slots.copy().values())
            for each in self._family()
        )

    def lines_of(self, segment: Segment) -> str:
        units = self._body.units[segment.span.start : segment.span.end]
        nodes = [unit.node for unit in units if not unit.is_lookup]
        first, last = min(n.lineno for n in nodes), max(n.end_lineno or 0 for n in nodes)
        lines = f"line {first}" if first == last else f"lines {first}-{last}"
        return f"{lines} of {self._body.target.function.__name__}"

    def notes(self) -> list[str]:
        """For `explain()`: the segments that have been found, and what lies between them."""
        native, reasons = list[str](), list[str]()
        for each in self._family():
            segments = [slot.segment for slot in each._slots.copy().values()]
            native += map(each.lines_of, segments)
            reasons += map(str, each._search.blockers.copy().values() if segments else ())
        return [*dict.fromkeys(reasons), f"native in {', '.join(native)}"] if native else []


def split_function(
    function: Callable[..., Any], spec: Spec | None, why: NotTraced | None, *, optimized: bool
) -> SplitFunction | None:
    """For a map's function that does not compile. None if it has no source to split."""
    target = target_of(function)
    if target is None or origin_of(target.function) is Origin.PYTHON:
        return None
    if (body := body_of(target)) is None:
        return None
    split = SplitFunction(function, body, optimized)
    if spec is not None and why is not None:
        split.decide_head(spec, why)
    return split
