"""Questions about the dataset that a traced `interleave` or `flat_map` function returns."""

from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ..._compiler.frontend.allowlist import is_constant
from ..._compiler.frontend.guards import Guard
from ..._compiler.frontend.proxies import cell_contents
from ..._compiler.ir import Value
from ..._runtime.core.structure import Structure
from ..._runtime.core.writer import Constant
from ..logical.arguments import ArgumentSlices, argument_sources
from ..logical.batch import Batch
from ..logical.columns import Column
from ..logical.combine import Zip
from ..logical.generator import OrderCheck
from ..logical.history import StageHistory
from ..logical.maps import Elementwise
from ..logical.node import Node
from ..logical.peeked import KeptResults
from ..logical.randomness import Randomness


def _parts(thing: Any) -> Any:
    """What decides its behaviour, or None if only its identity does."""
    if isinstance(thing, Value):
        return [thing.dtype, thing.shape[1:], thing.rank]
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, Node | Column | OrderCheck):
        return [vars(thing)]
    if isinstance(thing, Randomness):
        return [thing.is_given and thing.pair, thing.each_epoch]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, FunctionType):
        cells = map(cell_contents, thing.__closure__ or ())
        code = id(thing.__code__), id(thing.__globals__)
        return [code, thing.__defaults__, thing.__kwdefaults__, *cells]
    if isinstance(thing, np.ndarray) and not thing.dtype.hasobject:
        return [thing.dtype, thing.shape, thing.tobytes()]
    return [] if isinstance(thing, Constant | KeptResults | StageHistory) else None


def are_alike(first: Node, second: Node) -> bool:
    """Whether the two differ only in their traced arguments, so that one can stand for both."""
    paired: dict[int, Any] = {}

    def alike(a: Any, b: Any) -> bool:
        if a is b or type(a) is not type(b):
            return a is b
        if is_constant(a):
            return repr(a) == repr(b)
        if isinstance(a, Node | FunctionType):
            if id(a) in paired:
                return paired[id(a)] is b
            paired[id(a)] = b
        own, other = _parts(a), _parts(b)
        if own is None:
            return isinstance(a, Structure) and bool(a == b)
        return len(own) == len(other) and all(map(alike, own, other))

    return alike(first, second)


def is_same_for_every_row(stage: Node, guard: Guard) -> bool:
    """Whether it is a serial map or filter whose function holds nothing of one inner dataset's.

    A closure that the traced function made is a copy, and may count or collect for its own dataset.
    """
    if not isinstance(stage, Elementwise) or stage.parallelism or stage.processes is not None:
        return False
    function = stage.function
    owner = function.__self__ if type(function) is MethodType else function
    if any(owner is binding.value for binding in guard.bindings):
        return True
    return type(function) is FunctionType and not (
        function.__closure__ or function.__defaults__ or function.__kwdefaults__
    )


def _batches(node: Node) -> list[Node]:
    return [b for part in node.inputs for b in _batches(part)] if isinstance(node, Zip) else [node]


def whole_batch_size(template: Node) -> int:
    """For `batch(n)` of slices, or a zip of those: n. Otherwise 0.

    Given arguments of n rows, such a dataset has one element, which is just those arguments.
    """
    batches = _batches(template)
    sizes = {
        batch.size if type(batch) is Batch and type(batch.source) is ArgumentSlices else 0
        for batch in batches
    }
    return sizes.pop() if len(sizes) == 1 and len(argument_sources(template)) == len(batches) else 0
