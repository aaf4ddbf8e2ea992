"""Compiles a function but for its assignments to captured objects, which Python then makes.

Its program gives, for each row, the number of the path that it took, the function's result, and
the values that those assignments need. frontend/assignments.py says which functions qualify.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._runtime.core.fills import Assigner, Choice, Collection, Constant, Fill, Output
from ..._types.spec import DType, Spec
from ..frontend import allowlist
from ..frontend.assignments import UNASSIGNED, Assignments, OneOf, Place
from ..frontend.control.merging import placeholder
from ..frontend.guards import Guard
from ..frontend.proxies import Proxy
from ..frontend.state import Retrace, TraceContext, Untraceable, this_path
from ..frontend.trace import NotTraced, Traced, as_result, trace
from ..frontend.tracer import ITEM_KINDS, Kind, Storage, Tracer, kind_of, value_of
from ..ir import Value
from .crossing import CONVERTERS, converter_for

_MOST_DICTS = 32


class Deferred(NamedTuple):
    traced: Traced
    #: The places that a row may leave changed.
    assigned: list[Place]
    #: The places that the function changes and puts back. A native row leaves them alone.
    restored: list[Place]
    assign: Assigner

    @property
    def guard(self) -> Guard:
        return self.traced.guard

    def places(self) -> list[str]:
        return list(dict.fromkeys(map(str, self.assigned + self.restored)))


class _PathOutputs:
    """Puts the values that one path assigns into the outputs that all paths share."""

    def __init__(self, assignments: Assignments, samples: list[Value]) -> None:
        self._assignments, self._samples = assignments, samples
        self.values: dict[int, Value] = {}
        self._seen: set[object] = set()

    def _slot_for(self, value: Value) -> int:
        def type_of(each: Value) -> tuple[DType, int]:
            return each.dtype, each.rank

        free = (at for at, other in enumerate(self._samples) if at not in self.values)
        at = next((at for at in free if type_of(self._samples[at]) == type_of(value)), None)
        if at is None:
            at = len(self._samples)
            self._samples.append(value)
        self.values[at] = value
        return at

    def _claim(self, memory: Sequence[object]) -> None:
        """Python gets a copy of each, so no two may be the same."""
        if not self._seen.isdisjoint(memory):
            raise Untraceable("assigning one array, list or dict to two places")
        self._seen.update(memory)

    def _computed(self, tracer: Tracer) -> Fill:
        kind, storage = kind_of(tracer), tracer._traced_storage
        if kind not in CONVERTERS or any(alias.frozen_because for alias in storage.aliases):
            raise Untraceable(f"assigning a {kind.value} that may share its memory")
        if kind is Kind.ARRAY or kind in ITEM_KINDS:
            self._claim(storage.aliases)
        value = storage.value if kind in ITEM_KINDS else value_of(tracer)
        return Output(self._slot_for(value), converter_for(kind, value.dtype))

    def _one_of(self, choice: OneOf) -> Fill:
        """Only one of its values is used, so they may share memory."""
        before, after, fills = self._seen, set(self._seen), []
        for value in choice.values:
            self._seen = set(before)
            fills.append(self.fill_of(value))
            after |= self._seen
        self._seen = after
        return Choice(self.fill_of(choice.path), fills)

    def _sequence(self, kind: type, items: Sequence[Any]) -> Fill:
        return Collection(kind, dict(enumerate(map(self.fill_of, items))))

    def fill_of(self, value: Any) -> Fill:
        if type(value) is OneOf:
            return self._one_of(value)
        if value is UNASSIGNED or allowlist.is_constant(value):
            return Constant(value)
        if (real := self._assignments.real_of(value)) is not UNASSIGNED:
            return Constant(real)
        if type(value) is Tracer:
            return self._computed(value)
        if type(value) is slice:
            return self._sequence(slice, (value.start, value.stop, value.step))
        if isinstance(value, Proxy) or type(value) not in (tuple, list, dict):
            raise Untraceable("assigning an object that the function made to one from outside it")
        if type(value) is tuple:
            if all(map(allowlist.is_constant, value)):
                return Constant(value)
            return self._sequence(tuple, value)
        self._claim([id(value)])
        if type(value) is list:
            return self._sequence(list, value)
        if not all(map(allowlist.is_constant, value)):
            raise Untraceable("assigning a dict that is keyed by objects")
        return Collection(dict, {key: self.fill_of(item) for key, item in value.items()})


class _Finisher:
    def __init__(self, assignments: Assignments) -> None:
        self._assignments = assignments
        #: For each shared output, a value of its type.
        self._samples: list[Value] = []
        self._context: TraceContext | None = None
        self.paths: list[list[tuple[Place, Fill]]] = []

    def __call__(self, result: Any) -> tuple[Any, ...]:
        if self._context is not this_path().context:
            self._context, self.paths = this_path().context, []
        assignments, known = self._assignments, len(self._samples)
        outputs = _PathOutputs(assignments, self._samples)
        made = [(assignments.places[n], outputs.fill_of(v)) for n, v in assignments.values.items()]
        if self.paths and len(self._samples) > known:
            raise Retrace  # the earlier paths lack an output
        self.paths.append(made)
        values = (outputs.values.get(at) or placeholder(v) for at, v in enumerate(self._samples))
        leaves = tuple(Tracer(Storage(value), Kind.ARRAY) for value in values)
        return len(self.paths) - 1, as_result(result), leaves


def defer_assignments(function: Callable[..., Any], spec: Spec) -> Deferred | NotTraced:
    dicts: dict[int, dict[Any, Any]] = {}
    while True:
        assignments, known = Assignments(), len(dicts)
        assignments.dicts = dicts
        traced = trace(
            function, spec, finish=(finish := _Finisher(assignments)), records=assignments
        )
        if isinstance(traced, Traced):
            ids = set(map(id, restored := assignments.restored()))
            made = [[pair for pair in path if id(pair[0]) not in ids] for path in finish.paths]
            assigned = list({id(place): place for path in made for place, _ in path}.values())
            return Deferred(traced, assigned, restored, Assigner(made, UNASSIGNED))
        # A dict needs another stand-in, from the start, once it is seen to be assigned to.
        if not known < len(dicts) <= _MOST_DICTS:
            return traced
