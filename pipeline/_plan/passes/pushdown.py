"""Selects and shuffles rows before the maps that compute them, and as indices where it can."""

from collections.abc import Iterator

from ..logical.combine import Zip
from ..logical.distributed import Partition
from ..logical.shuffles import GlobalShuffle, Shuffle
from ..logical.subsets import Subset
from ..physical.operators import Apply, Fetch, IndexedZip, IndexStep, Indices, Operator
from ..physical.plan import PhysicalPlan


def _last_maps(top: Operator) -> tuple[list[Operator], Operator]:
    """The maps and lookups that end at `top`, the last first, and the operator before them."""
    maps: list[Operator] = []
    while isinstance(top, Fetch) or (isinstance(top, Apply) and not top.filters):
        maps.append(top)
        top = top.inputs[0]
    return maps, top


def _is_lookup(operator: Operator) -> bool:
    return not isinstance(operator, Apply) or operator.stages[0].is_lookup


def _may_go_before(maps: list[Operator], *, optimized: bool) -> bool:
    """A Python map must see every row, in order. A lookup need not, even if it is Python."""
    stages = (each.stages[0] for each in maps if isinstance(each, Apply))
    are_pure = all(stage.traced or stage.is_lookup for stage in stages)
    return not maps or (are_pure and (optimized or _is_lookup(maps[0])))


def _indices_of(top: Operator) -> Iterator[Indices]:
    base = _last_maps(top)[1]
    if isinstance(base, IndexedZip):
        for source in base.inputs:
            yield from _indices_of(source)
    else:
        assert isinstance(base, Indices)
        yield base


def _move_before(operator: Operator, maps: list[Operator], base: Operator) -> Operator:
    operator.inputs, operator.gives_indices = [base], base.gives_indices
    if not maps:
        return operator
    maps[-1].inputs = [operator]
    return maps[0]


def push_down_selections(plan: PhysicalPlan) -> None:
    def rule(operator: Operator) -> Operator:
        use, node = operator.use, operator.use.node
        if isinstance(node, Zip) and use.scope.needs_indices:
            zipped = IndexedZip(use, operator.inputs, operator.info)
            for indices in _indices_of(zipped):
                indices.count = use.typed.cardinality
            return zipped
        if not isinstance(node, Subset | Shuffle | GlobalShuffle | Partition):
            return operator
        (source,) = operator.inputs
        if isinstance(node, GlobalShuffle):
            for indices in _indices_of(source):
                indices.steps.insert(0, IndexStep(indices.count, use.seed))
            operator.info.notes.append("permutes indices")
            return source
        maps, base = _last_maps(source)
        is_required = use.input_scope.needs_indices
        if not (is_required or _may_go_before(maps, optimized=plan.settings.optimized)):
            return operator
        if not isinstance(node, Subset):
            if base.gives_indices and isinstance(node, Shuffle):
                operator.info.notes.append("shuffles indices")
            return _move_before(operator, maps, base) if base.gives_indices else operator
        if not (isinstance(base, Indices | IndexedZip) and node.selects_by_stride):
            return _move_before(operator, maps, base)
        for indices in _indices_of(base):
            indices.select(*node.selection(indices.count))
        operator.info.notes.append("selects indices")
        return source

    plan.rewrite(rule)
