"""Fuses consecutive compiled maps and filters into one operator, and so one program."""

import math
from functools import partial

from ..._compiler.frontend.state import MOST_PATHS
from ..._types.spec import Spec
from ..physical.operators import Apply, Operator
from ..physical.plan import PhysicalPlan

_SMALL_ROW = 256
#: For an inner dataset with fewer rows, compiling would cost more than fusing its lookup saves.
_ROWS_WORTH_COMPILING = 10_000


def _is_large(spec: Spec) -> bool:
    sizes = (leaf.shape or () for leaf in spec.leaves)
    return sum(math.prod(size or _SMALL_ROW for size in shape) for shape in sizes) >= _SMALL_ROW


def _is_worth_fusing(first: Apply) -> bool:
    """A lookup's program holds its data. Kept apart, the maps after it share one compilation."""
    stage = first.stages[-1]
    is_short = 0 <= stage.use.typed.cardinality < _ROWS_WORTH_COMPILING
    return not (stage.is_lookup and stage.use.typed.is_opened_by_python and is_short)


def _can_fuse(first: Apply, second: Apply) -> bool:
    traced = second.stages[0].traced
    if traced is None or first.stages[-1].traced is None:
        return False
    # A state has a level for each filter. Large results do better after it, written into the batch.
    if first.filters and (second.filters or _is_large(traced.spec)):
        return False
    return first.paths * second.paths <= MOST_PATHS


def _fuse(plan: PhysicalPlan, second: Operator) -> Operator:
    first = second.inputs[0] if isinstance(second, Apply) else None
    if not (isinstance(first, Apply) and isinstance(second, Apply)):
        return second
    if not (_can_fuse(first, second) and _is_worth_fusing(first)):
        return second
    # For a row that falls back, Python redoes every stage that is fused.
    history = second.use.typed.history
    if history.often_falls_back():
        return second
    plan.add_guard(lambda: not history.often_falls_back())
    first.info.notes.append("merged with the next")
    first.stages += second.stages
    first.use, first.info = second.use, second.info
    first.filters, first.paths = first.filters or second.filters, first.paths * second.paths
    return first


def fuse_maps(plan: PhysicalPlan) -> None:
    if plan.settings.optimized:
        plan.rewrite(partial(_fuse, plan))
