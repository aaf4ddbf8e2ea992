"""Selects and shuffles rows before the maps that compute them, and as indices where it can."""

from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from ..analysis.blocks import blocks_for
from ..logical.combine import IndexedConcatenate, Zip
from ..logical.distributed import Partition
from ..logical.shuffles import GlobalShuffle, Shuffle
from ..logical.subsets import RunShard, Subset
from ..physical.operators import (
    Apply,
    Dispatch,
    Fetch,
    IndexedZip,
    Indices,
    Listed,
    Operator,
    Permutation,
    Read,
)
from ..physical.plan import PhysicalPlan, Settings


class _Maps(NamedTuple):
    """The maps and lookups that end at some operator."""

    #: The earliest of them, if there are any, and the operator before that.
    first: Operator | None
    base: Operator
    #: A Python map must see every row, in order. A lookup need not, even if it is Python.
    may_be_skipped: bool = True


def _is_map(operator: Operator) -> bool:
    return isinstance(operator, Fetch | Read) or (
        isinstance(operator, Apply) and not operator.filters
    )


def _is_lookup(operator: Operator) -> bool:
    return not isinstance(operator, Apply) or operator.stages[0].is_lookup


class _Pushdown:
    def __init__(self, settings: Settings) -> None:
        self._optimized, self._ram_budget = settings.optimized, settings.ram_budget
        self._maps: dict[Operator, _Maps] = {}

    def _maps_at(self, last: Operator) -> _Maps:
        return self._maps.get(last) or _Maps(None, last)

    def _indices_of(self, last: Operator) -> Iterator[Indices]:
        base = self._maps_at(last).base
        if isinstance(base, IndexedZip):
            for source in base.inputs:
                yield from self._indices_of(source)
        elif isinstance(base, Dispatch):
            yield from self._indices_of(base.inputs[-1])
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
        if not (isinstance(base, Indices | IndexedZip | Dispatch) and node.selects_by_stride):
            return self._move_before_maps(operator)
        for indices in self._indices_of(base):
            indices.select(*node.selection(indices.count))
        operator.info.notes.append("selects indices")
        return source

    def _permute(self, operator: Operator) -> Operator:
        use, blocks = operator.use, blocks_for(operator.use.typed, self._ram_budget)
        assert use.seed is not None
        windows = blocks.windows(self._ram_budget) if blocks else 1
        for indices in self._indices_of(operator.inputs[0]):
            indices.steps.insert(0, Permutation(indices.count, use.seed, blocks, windows))
        by_blocks = blocks and f"permutes {len(blocks.sizes)} blocks, and rows in {windows} windows"
        operator.info.notes.append(by_blocks or "permutes indices")
        return operator.inputs[0]

    def _dispatch(self, operator: Operator) -> Operator:
        use, lists = operator.use, [Listed() for _ in operator.inputs]
        for source, listed in zip(operator.inputs, lists):
            for indices in self._indices_of(source):
                indices.steps.insert(0, listed)
        *starts, count = accumulate((each.cardinality for each in use.typed.inputs), initial=0)
        positions = Indices(use, [], operator.info, count, None)
        return Dispatch(use, [*operator.inputs, positions], operator.info, starts, lists)

    def rule(self, operator: Operator) -> Operator:
        use, node = operator.use, operator.use.node
        if _is_map(operator):
            self._note_map(operator)
        elif isinstance(node, Subset | Shuffle | Partition):
            return self._push(operator)
        elif isinstance(node, GlobalShuffle):
            return self._permute(operator)
        elif isinstance(node, RunShard):
            for indices in self._indices_of(operator.inputs[0]):
                runs, indices.count = node.selection(indices.count)
                indices.steps.insert(0, runs)
            operator.info.notes.append("selects indices")
            return operator.inputs[0]
        elif isinstance(node, IndexedConcatenate) and use.scope.needs_indices:
            return self._dispatch(operator)
        elif isinstance(node, Zip) and use.scope.needs_indices:
            operator = IndexedZip(use, operator.inputs, operator.info)
            for indices in self._indices_of(operator):
                indices.count = use.typed.cardinality
        return operator


def push_down_selections(plan: PhysicalPlan) -> None:
    plan.rewrite(_Pushdown(plan.settings).rule)
