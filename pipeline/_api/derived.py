"""The rarer methods, built from the common nodes.

The small functions here wrap the user's, and are traced with them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._base.stored_names import stored_as
from .._compiler.frontend.rules.integers import as_index
from .._compiler.frontend.rules.strings import holds_strings, is_str
from .._compiler.frontend.state import Untraceable, traceable
from .._compiler.frontend.trace import arguments_of
from .._compiler.frontend.tracer import Tracer, dtype_of, shape_of, wrap
from .._ops import random
from .._plan.analysis.typed import typed
from .._plan.logical.batch import Batch, Unbatch
from .._plan.logical.combine import WeightedRoundRobin
from .._plan.logical.filters import TakeWhile
from .._plan.logical.groups import Buckets, SizedBatch
from .._plan.logical.maps import Filter, Map, Scan
from .._plan.logical.node import Node, name_of
from .._plan.logical.padding import Padding
from .._plan.logical.randomness import Randomness
from .._plan.rewrites.numbering import enumerated
from .._runtime.core.transform import as_predicate_result
from . import mixtures
from .wrapping import checked

Function = Callable[..., Any]
_INT64 = np.dtype(np.int64)
#: Added to each class's count while its share is being estimated, as tf.data does.
_SMOOTHING = 10
_HUGE = 1e300


@traceable
@stored_as("as_int64")
def as_int64(value: Any, what: str) -> Any:
    if isinstance(value, Tracer):
        return wrap(as_index(value))
    array = np.asarray(value)
    if array.ndim or array.dtype.kind not in "iu":
        raise TypeError(f"{what} must be one integer, got {value!r:.100}")
    return np.int64(value)


@traceable
def _as_bool(value: Any) -> Any:
    if not isinstance(value, Tracer):
        return as_predicate_result(value)
    if shape_of(value) or dtype_of(value).kind != "b":
        raise Untraceable("it does not return one bool")
    return value


@stored_as("_with_verdict")
def _with_verdict(predicate: Function, element: Any) -> Any:
    return _as_bool(predicate(*arguments_of(element))), element


def take_while(source: Node, predicate: Function) -> Node:
    label = f"take_while({name_of(predicate)})"
    return TakeWhile(Map(source, partial(_with_verdict, predicate), part_of=label), source)


def _position_among(boundaries: Any, value: Any) -> Any:
    """How many of the ascending `boundaries` are at most `value`."""
    return np.searchsorted(boundaries, value, side="right")


@stored_as("_with_bucket")
def _with_bucket(
    length_of: Function, boundaries: Any, sizes: Any, pad_to: Any, element: Any
) -> Any:
    bucket = _position_among(boundaries, as_int64(length_of(*arguments_of(element)), "the length"))
    if len(pad_to) == len(boundaries) and bucket == len(boundaries):
        raise ValueError("with pad_to_bucket_boundary, each length must be below the last boundary")
    return bucket, sizes[bucket], pad_to[bucket], element


def buckets(
    source: Node,
    length_of: Function,
    boundaries: Sequence[int],
    sizes: Sequence[int],
    padding: Padding | None,
    to_boundary: bool,
    drop_remainder: bool,
) -> Node:
    pad_to = np.array(boundaries, _INT64) - 1 if to_boundary else np.full(len(sizes), -1)
    function = partial(
        _with_bucket, length_of, np.array(boundaries, _INT64), np.array(sizes), pad_to
    )
    if padding is not None and padding != (None, None) and (spec := typed(source).spec):
        padding.check(spec)
    keyed = Map(source, function, part_of=f"bucket of {name_of(length_of)}")
    return Buckets(keyed, source, sizes, padding, drop_remainder, "bucket_by_sequence_length")


@traceable
def _as_size(value: Any) -> Any:
    if not isinstance(value, Tracer) and (
        np.ndim(value) or np.asarray(value).dtype.kind not in "iuf"
    ):
        raise TypeError(f"size_func must give one number, got {value!r:.100}")
    if isinstance(value, Tracer) and (shape_of(value) or dtype_of(value).kind not in "iuf"):
        raise Untraceable("it does not return one number")
    return np.multiply(value, np.float64(1))


@stored_as("_with_size")
def _with_size(size_of: Function, largest: float, element: Any) -> Any:
    size = _as_size(size_of(*arguments_of(element)))
    if not (size >= 0) & (size <= largest):
        limit = f", or over the budget of {largest:g}; cut or filter it first" * (largest < _HUGE)
        raise ValueError(f"the element's size is {size:g}, which is negative or not finite{limit}")
    return size, element


@stored_as("_length")
def _length(element: Any, *more: Any) -> int:
    if more or isinstance(element, dict):
        raise TypeError(
            "len does not tell the size of a tuple or a dict; give a function that picks a part, "
            "such as lambda x, label: len(x)"
        )
    return len(element)


def _sized(source: Node, size_of: Function, largest: float = _HUGE) -> Node:
    measure = _length if size_of is len else size_of
    return Map(source, partial(_with_size, measure, largest), part_of=f"size of {name_of(size_of)}")


def batch_by_size(source: Node, size_of: Function, budget: float, padding: Padding | None) -> Node:
    if padding is not None and padding != (None, None) and (spec := typed(source).spec):
        padding.check(spec)
    return SizedBatch(_sized(source, size_of, budget), source, budget, padding)


def mixed_by_size(
    datasets: Sequence[Node], weights: list[float], size_of: Function, stops_at_empty: bool
) -> Node:
    sized = [_sized(each, size_of) for each in datasets]
    mixture = mixtures.checked(WeightedRoundRobin(sized, weights, stops_at_empty), sized)
    return Map(mixture, _second, part_of=mixture.method)


@stored_as("_with_key")
def _with_key(key_of: Function, element: Any) -> Any:
    key = key_of(*arguments_of(element))
    is_text = holds_strings(key) or is_str(key) or isinstance(key, str)
    return key if is_text and not np.ndim(key) else as_int64(key, "a key that is not text"), element


def keyed(source: Node, key_of: Function) -> Node:
    return Map(source, partial(_with_key, key_of), part_of=f"key of {name_of(key_of)}")


@stored_as("with_group")
def with_group(key_of: Function, size_of: Function, element: Any) -> Any:
    key = as_int64(key_of(*arguments_of(element)), "the key")
    size = as_int64(size_of(key), "the window size")
    if size < 1:
        raise ValueError("the window size must be positive")
    return key, size, -1, element


@stored_as("_with_turn")
def _with_turn(ends: Any, sizes: Any, pair: Any) -> Any:
    turn = _position_among(ends, pair[0] % ends[-1])
    return turn, sizes[turn], -1, pair[1]


def rebatch(source: Node, sizes: Sequence[int], drop_remainder: bool) -> Node:
    rows = checked(Unbatch(source, keeps_length=False))
    if len(set(sizes)) == 1:
        return Batch(rows, sizes[0], drop_remainder)
    function = partial(_with_turn, np.cumsum(sizes), np.array(sizes))
    return Buckets(
        Map(enumerated(rows), function, part_of="turn"),
        rows,
        sizes,
        None,
        drop_remainder,
        "rebatch",
    )


@stored_as("_keeping_state")
def _keeping_state(function: Function, state: Any, element: Any) -> Any:
    state = function(state, element)
    return state, state


def running_states(source: Node, initial: Any, function: Function) -> Node:
    return Scan(source, initial, partial(_keeping_state, function), f"reduce({name_of(function)})")


@stored_as("draw_choice")
def draw_choice(weights: Any) -> Any:
    """An index, drawn in proportion to `weights`."""
    totals = np.cumsum(weights)
    return _position_among(totals[:-1], totals[-1] * random.random())


def choices_by(weights: Node, randomness: Randomness) -> Node:
    choices = Map(weights, draw_choice, part_of="choice", randomness=randomness)
    choices.draws_order = True
    return choices


@stored_as("_with_class")
def _with_class(class_of: Function, element: Any) -> Any:
    return as_int64(class_of(*arguments_of(element)), "the class"), element


@stored_as("_judge")
def _judge(target: Any, classes: Any, learns: bool, counts: Any, pair: Any) -> Any:
    if pair[0] < 0:
        raise IndexError("a class cannot be negative")
    counts = counts + (classes == pair[0]) if learns else counts
    ratios = target / counts
    return counts, (random.random() * ratios.max() < ratios[pair[0]], pair)


@stored_as("_first")
def _first(pair: Any) -> Any:
    return pair[0]


@stored_as("_second")
def _second(pair: Any) -> Any:
    return pair[1]


def resample(source: Node, class_of: Function, target: Any, initial: Any, seed: int | None) -> Node:
    label = "rejection_resample"
    counts = (
        np.full(len(target), float(_SMOOTHING)) if initial is None else np.maximum(initial, 1e-30)
    )
    classed = Map(source, partial(_with_class, class_of), part_of=f"class of {name_of(class_of)}")
    judged = Scan(
        classed, counts, partial(_judge, target, np.arange(len(target)), initial is None), label
    )
    judged.randomness, judged.draws_order = Randomness(seed), True
    return Map(Filter(judged, _first, part_of=label), _second, part_of=label)
