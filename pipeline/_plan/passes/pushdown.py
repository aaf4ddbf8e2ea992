"""Selects and shuffles rows before the maps that compute them, and as indices where it can."""

from collections.abc import Iterator
from typing import NamedTuple

from ..logical.combine import Zip
from ..logical.distributed import Partition
from ..logical.shuffles import GlobalShuffle, Shuffle
from ..logical.subsets import Subset
from ..physical.operators import Apply, Fetch, IndexedZip, IndexStep, Indices, Operator
from ..physical.plan import PhysicalPlan


class _Maps(NamedTuple):
    """The maps and lookups that end at some operator."""

    #: The earliest of them, if there are any, and the operator before that.
    first: Operator | None
    base: Operator
    #: A Python map must see every row, in order. A lookup need not, even if it is Python.
    may_be_skipped: bool = True


def _is_map(operator: Operator) -> bool:
    return isinstance(operator, Fetch) or (isinstance(operator, Apply) and not operator.filters)


def _is_lookup(operator: Operator) -> bool:
    return not isinstance(operator, Apply) or operator.stages[0].is_lookup


class _Pushdown:
    def __init__(self, optimized: bool) -> None:
        self._optimized = optimized
        self._maps: dict[Operator, _Maps] = {}

    def _maps_at(self, last: Operator) -> _Maps:
        return self._maps.get(last) or _Maps(None, last)

    def _indices_of(self, last: Operator) -> Iterator[Indices]:
        base = self._maps_at(last).base
        if isinstance(base, IndexedZip):
            for source in base.inputs:
                yield from self._indices_of(source)
        else:
            assert isinstance(base, Indices)
            yield base

    def _note_map(self, operator: Operator) -> None:
        first, base, may_be_skipped = self._maps_at(operator.inputs[0])
        is_pure = _is_lookup(operator) or operator.use.typed.compiled is not None
        self._maps[operator] = _Maps(first or operator, base, may_be_skipped and is_pure)

    def _move_before_maps(self, operator: Operator) -> Operator:
        (last,) = operator.inputs
        maps = self._maps_at(last)
        operator.inputs, operator.gives_indices = [maps.base], maps.base.gives_indices
        if maps.first is None:
            return operator
        maps.first.inputs, self._maps[last] = [operator], maps._replace(base=operator)
        return last

    def _push(self, operator: Operator) -> Operator:
        node, (source,) = operator.use.node, operator.inputs
        first, base, may_be_skipped = self._maps_at(source)
        may_move = first is None or (may_be_skipped and (self._optimized or _is_lookup(source)))
        if not (may_move or operator.use.input_scope.needs_indices):
            return operator
        if not isinstance(node, Subset):
            if base.gives_indices and isinstance(node, Shuffle):
                operator.info.notes.append("shuffles indices")
            return self._move_before_maps(operator) if base.gives_indices else operator
        if not (isinstance(base, Indices | IndexedZip) and node.selects_by_stride):
            return self._move_before_maps(operator)
        for indices in self._indices_of(base):
            indices.select(*node.selection(indices.count))
        operator.info.notes.append("selects indices")
        return source

    def rule(self, operator: Operator) -> Operator:
        use, node = operator.use, operator.use.node
        if _is_map(operator):
            self._note_map(operator)
        elif isinstance(node, Subset | Shuffle | Partition):
            return self._push(operator)
        elif isinstance(node, GlobalShuffle):
            for indices in self._indices_of(operator.inputs[0]):
                indices.steps.insert(0, IndexStep(indices.count, use.seed))
            operator.info.notes.append("permutes indices")
            return operator.inputs[0]
        elif isinstance(node, Zip) and use.scope.needs_indices:
            operator = IndexedZip(use, operator.inputs, operator.info)
            for indices in self._indices_of(operator):
                indices.count = use.typed.cardinality
        return operator


def push_down_selections(plan: PhysicalPlan) -> None:
    plan.rewrite(_Pushdown(plan.settings.optimized).rule)
