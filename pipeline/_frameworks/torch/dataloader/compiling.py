"""Traces `dataset[index]`, and compiles it to one program."""

import gc
from functools import partial
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import get_worker_info

from .... import _interop  # noqa: F401
from ...._compiler import ir
from ...._compiler.compile import Compiled, compile_functions
from ...._compiler.frontend.guards import Guard
from ...._compiler.frontend.state import TraceContext, Untraceable, this_path
from ...._compiler.frontend.trace import NotTraced, Traced, trace
from ...._compiler.frontend.tracer import Tracer
from ...._runtime.core import native
from ...._runtime.core.program import RowIndex
from ...._types.spec import ONE_INT64
from .samples import SampleType, sample_type

#: Between batches, guards compare at most this many words of the dataset's tables for each row.
_WORDS_FOR_A_ROW = 256


def _item_at_int(dataset: Any, index: Any) -> Any:
    return dataset[int(index)]


def _item_at_int64(dataset: Any, index: Any) -> Any:
    return dataset[index]


#: By the type of the sampler's indices. The runtime's are int64.
_GETTERS: dict[type, Any] = {int: _item_at_int, np.int64: _item_at_int64}


def index_type_of(indices: Any) -> type | None:
    """The one type of a batch's indices, if a program can be traced for it."""
    if type(indices) is np.ndarray and indices.ndim == 1 and len(indices):
        types = {indices.dtype.type}
    else:
        types = set(map(type, indices)) if type(indices) in (list, tuple, range) else set()
    return types.pop() if len(types) == 1 and types <= _GETTERS.keys() else None


def refusal_of(indices: Any) -> str:
    return f"the sampler gives {indices!r:.40}, which it does not compile for"


def as_array(indices: Any) -> NDArray[np.int64] | None:
    try:
        return np.fromiter(indices, np.int64, len(indices))
    except OverflowError:
        return None


class CompiledDataset(NamedTuple):
    #: Takes an int64, and gives the sample.
    function: Any
    traced: Traced
    sample_type: SampleType
    compiled: Compiled
    row_index: RowIndex

    @property
    def decodes_images(self) -> bool:
        return any(node.op is ir.ops.DECODE_IMAGE for node in ir.nodes_of(self.traced.graph.body))

    @property
    def asks_for_worker(self) -> bool:
        codes = (value for value in self.traced.guard.values if type(value) is CodeType)
        return get_worker_info.__code__ in codes


def _compile(dataset: Any, index_type: type) -> CompiledDataset | NotTraced:
    types: dict[TraceContext, SampleType] = {}

    def finish(sample: Any) -> tuple[Tracer, ...]:
        leaves: list[Tracer] = []
        found = sample_type(sample, leaves)
        if types.setdefault(this_path().context, found) != found:
            raise Untraceable("its branches return different types")
        if not leaves:
            raise Untraceable("it returns no values")
        return tuple(leaves)

    function = partial(_GETTERS[index_type], dataset)
    if isinstance(traced := trace(function, ONE_INT64, finish=finish), NotTraced):
        gc.collect()  # now, since one after the workers fork would copy their shared pages
        native.unmap_idle()  # the trace's copies of the dataset's tables
        return traced
    row_index = RowIndex()
    compiled = compile_functions([(traced, False)], ONE_INT64, optimized=True, row_index=row_index)
    return CompiledDataset(function, traced, list(types.values())[-1], compiled, row_index)


class ChangeDetector:
    """Checks a guard before each batch, and its tables only as often as the rows pay for."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._contents_size, self._unchecked_rows = guard, guard.contents_size, 0

    def has_changed(self, rows: int) -> bool:
        is_due = self._unchecked_rows * _WORDS_FOR_A_ROW >= self._contents_size
        self._unchecked_rows = rows + (0 if is_due else self._unchecked_rows)
        return not self._guard.variables_hold() or (is_due and not self._guard.contents_hold())


class CompileCache:
    """Keeps a loader's program, or the reason why it has none, while the guard holds.

    A pickled one is empty.
    """

    def __init__(self) -> None:
        #: What the sampler was last seen to give.
        self.index_type: type = int
        self._outcome: CompiledDataset | NotTraced | None = None
        self._key: tuple[int, type] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return CompileCache, ()

    def get(self, dataset: Any) -> CompiledDataset | NotTraced:
        known, key = self._outcome, (id(dataset), self.index_type)
        if known is not None and key == self._key:
            guard = known.guard if isinstance(known, NotTraced) else known.traced.guard
            if guard.holds():
                return known
        fresh = _compile(dataset, self.index_type)
        if isinstance(known, NotTraced) and isinstance(fresh, NotTraced) and fresh == known:
            fresh.guard.ignore_changes_seen_by(known.guard)
        self._outcome, self._key = fresh, key
        return fresh

    def reject(self, dataset: CompiledDataset, reason: str) -> None:
        """Later epochs run as Python, until something that the trace read changes."""
        self._outcome = NotTraced(reason, guard=dataset.traced.guard)
