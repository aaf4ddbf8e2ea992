"""`axis` arguments. One that depends on the data forks the trace, once for each axis."""

from typing import Any

import numpy as np
from numpy.lib import array_utils

from ..state import PathRaises, this_path
from ..tracer import Tracer, contains_tracer, rank_of
from .integers import as_index
from .loops import compute, select
from .outcomes import forked_constant


def _known(axis: Any, rank: int) -> Any:
    if not isinstance(axis, Tracer):
        return axis
    if (drawn := forked_constant(index := as_index(axis))) is not None:
        return drawn
    index = select(compute(np.less, index, 0), compute(np.add, index, rank), index)
    for candidate in range(rank):
        if this_path().decide(compute(np.equal, index, candidate)):
            return candidate
    raise PathRaises


def normalize_axis_index(axis: Any, rank: int) -> int:
    return array_utils.normalize_axis_index(_known(axis, rank), rank)


def normalize_axis_tuple(axes: Any, rank: int, *, allow_duplicate: bool = False) -> tuple[int, ...]:
    listed = axes if isinstance(axes, tuple | list | range) or rank_of(axes) else [axes]
    known = [_known(axis, rank) for axis in listed]
    if not allow_duplicate and contains_tracer(axes) and len(set(known)) < len(known):
        raise PathRaises
    return array_utils.normalize_axis_tuple(known, rank, allow_duplicate=allow_duplicate)
