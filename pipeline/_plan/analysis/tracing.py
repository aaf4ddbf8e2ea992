"""Traces each node's function, and keeps the result for as long as its guard holds."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from ... import _interop  # noqa: F401
from ..._compiler.frontend.allowlist import is_plain_class
from ..._compiler.frontend.trace import (
    NotTraced,
    Traced,
    trace,
    trace_dataset_function,
    trace_trusted,
)
from ..._compiler.ir import Value
from ..._interop.torch.results import ArrayTrace, trace_as_arrays
from ..._runtime.core import leaves
from ..._runtime.core.structure import LEAF, Structure, flatten
from ..._types.spec import ONE_INT64, Spec, TensorSpec, joined, tuple_of
from ..logical.arguments import argument_sources
from ..logical.history import StageHistory, Trace
from ..logical.indexable import Indexable
from ..logical.maps import Filter, FunctionNode, Interleave, Scan
from ..logical.node import Node, node_of
from ..logical.random_access import RandomAccessSource
from ..logical.randomness import next_serial
from .templates import are_alike

_ONE_BOOL = Spec(LEAF, (TensorSpec((), np.bool_),))
_MOST_TRACES, _MOST_WIDENINGS = 16, 4
#: Only the seed of the stage that opens them tells inner datasets apart, and no generator keys it.
IN_INNER_DATASET = "in a dataset that `interleave` or `flat_map` opens"


def _trace_predicate(node: Filter, spec: Spec) -> Trace:
    traced = trace(node.function, spec, node.unpacks)
    if isinstance(traced, Traced) and traced.spec != _ONE_BOOL:
        return Trace(NotTraced("it does not return one bool", guard=traced.guard), spec)
    return Trace(traced, spec)


def is_pair(structure: Structure) -> bool:
    return structure.container is tuple and len(structure.children) == 2


def _exact_spec(element: Any) -> Spec:
    structure, found = flatten(element)
    arrays = map(leaves.as_array, found)
    specs = (
        TensorSpec(None, object) if a is None else TensorSpec(a.shape, a.dtype) for a in arrays
    )
    return Spec(structure, tuple(specs))


def _trace_scan(node: Scan, element: Spec) -> Trace:
    """Widens the state's spec until the function gives back a state that fits it."""
    state = _exact_spec(node.initial)
    reason = "the state changes its structure or dtype; start it as it will be"
    for _ in range(_MOST_WIDENINGS):
        pair = joined(tuple_of(2), [state, element])
        traced = trace(node.function, pair)
        if isinstance(traced, NotTraced):
            return Trace(traced, pair)
        if not is_pair(traced.structure):
            reason = "it does not return (state, output)"
            break
        try:
            widened = state.merged(traced.spec.child(0), "scan")
        except TypeError:
            break
        if widened == state:
            return Trace(traced, pair)
        state = widened
    return Trace(NotTraced(reason, guard=traced.guard), pair)


def inner_node(dataset: Any) -> Node:
    return node_of(dataset, "what the function returns")


def _argument_values(dataset: Any) -> list[Value]:
    return [value for source in argument_sources(inner_node(dataset)) for value in source.values]


def _are_alike(first: Any, other: Any) -> bool:
    return are_alike(inner_node(first), inner_node(other))


def _new_trace(node: FunctionNode, spec: Spec) -> Trace:
    if isinstance(node, Interleave):
        serial = next_serial()
        outcome = trace_dataset_function(node.function, spec, _argument_values, _are_alike)
        return Trace(outcome, spec, serial)
    if isinstance(node, Scan):
        return _trace_scan(node, spec)
    if isinstance(node, Filter):
        return _trace_predicate(node, spec)
    found = trace_as_arrays(node.function, spec, node.unpacks)
    if isinstance(found, NotTraced) or not any(found.classes):
        return Trace(found if isinstance(found, NotTraced) else found.traced, spec)
    return _for_arrays(found, spec)


def _for_arrays(found: ArrayTrace, spec: Spec) -> Trace:
    reason = "it returns a tensor; return its `.numpy()`"
    return Trace(NotTraced(reason, guard=found.traced.guard), spec, as_arrays=found)


def without_generators(trace: Trace, where: str) -> Trace:
    """Leaves a function that draws from a generator to Python."""
    if not isinstance(outcome := trace.outcome, Traced) or not outcome.generators:
        return trace
    reason = f"it draws from `np.random`, `random` or a generator {where}; use `pipeline.random`"
    return trace._replace(outcome=NotTraced(reason, guard=outcome.guard))


def _keep(history: StageHistory, key: Hashable, fresh: Trace) -> Trace:
    if len(history.traces) >= _MOST_TRACES:
        history.traces.clear()
    history.traces[key] = fresh
    return fresh


def trace_of(node: FunctionNode, spec: Spec, history: StageHistory, *, is_inner: bool) -> Trace:
    """Python is always right, so an inner dataset does not compare contents to retry a failure."""
    if (known := history.traces.get(spec)) is not None:
        guard, has_failed = known.outcome.guard, isinstance(known.outcome, NotTraced)
        if guard.names_hold() if has_failed and is_inner else guard.holds():
            return known
    fresh = _new_trace(node, spec)
    if is_inner:
        fresh = without_generators(fresh, IN_INNER_DATASET)
    elif node.processes is not None:  # whose workers seed the generators from the stage's seed
        fresh = without_generators(fresh, 'under executor="process"')
    has_failed_alike = known is not None and fresh.outcome == known.outcome and not fresh.as_arrays
    if known is not None and has_failed_alike:
        fresh.outcome.guard.ignore_changes_seen_by(known.outcome.guard)
    return _keep(history, spec, fresh)


def _item_at(items: Any, index: Any) -> Any:
    item = items[int(index)]
    if isinstance(item, list):  # `item_of` has its own rule for a list
        raise TypeError("its items are lists")
    return item


def trace_of_items(node: Indexable, history: StageHistory) -> Trace | None:
    """For a class like a PyTorch dataset. Built-in sequences are as quick to read in Python."""
    if not is_plain_class(type(node.items)):
        return None
    if (known := history.traces.get(ONE_INT64)) is not None and known.outcome.guard.holds():
        return known
    found = trace_as_arrays(partial(_item_at, node.items), ONE_INT64)
    if not isinstance(found, NotTraced):
        return _keep(history, ONE_INT64, _for_arrays(found, ONE_INT64))
    if known is not None and found == known.outcome:
        found.guard.ignore_changes_seen_by(known.outcome.guard)
    return _keep(history, ONE_INT64, Trace(found, ONE_INT64))


def _look_up_by_stride(source: RandomAccessSource, stride: int, index: Any) -> Any:
    return source.look_up(index // stride)


def lookup_of(source: RandomAccessSource, stride: int) -> Callable[[Any], Any]:
    """For indices that are `stride` apart, as those of one shard of a reader's files are."""
    return source.look_up if stride == 1 else partial(_look_up_by_stride, source, stride)


def trace_of_lookup(source: RandomAccessSource, stride: int = 1) -> Traced:
    if (known := source.history.traces.get(stride)) is None:
        traced = trace_trusted(lookup_of(source, stride), ONE_INT64)
        known = _keep(source.history, stride, Trace(traced, ONE_INT64))
    assert isinstance(known.outcome, Traced)
    return known.outcome
