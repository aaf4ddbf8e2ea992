"""Traces a function whose result may hold tensors, as one that gives their arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._compiler.frontend.state import TraceContext, Untraceable, this_path
from ..._compiler.frontend.trace import NotTraced, Traced, as_result, trace
from ..._runtime.core.structure import flatten
from ..._types.spec import Spec
from .dtypes import torch
from .tensors import TensorProxy, array_of


def _tensor(kind: type | None, leaf: Any) -> Any:
    if kind is None or not isinstance(leaf, np.ndarray | np.generic):
        return leaf
    tensor = torch().from_numpy(np.require(leaf, requirements="W"))
    return tensor if kind is torch().Tensor else tensor.as_subclass(kind)


class ArrayTrace(NamedTuple):
    traced: Traced
    #: For each leaf: the class of the tensor that it stands for, or None.
    classes: tuple[type | None, ...]

    def with_tensors(self, element: Any) -> Any:
        """A row that Python computed has its tensors already."""
        structure, leaves = flatten(element)
        if structure != self.traced.structure:
            return element
        return structure.pack(map(_tensor, self.classes, leaves))


def _class_of(leaf: Any) -> type | None:
    is_tensor = isinstance(leaf, TensorProxy) and not leaf._traced_attributes()
    return type(leaf._traced_real) if is_tensor else None


def trace_as_arrays(
    function: Callable[..., Any], spec: Spec, unpacks: bool = True
) -> ArrayTrace | NotTraced:
    found: dict[TraceContext, tuple[type | None, ...]] = {}

    def finish(result: Any) -> Any:
        structure, leaves = flatten(as_result(result))
        classes = tuple(map(_class_of, leaves))
        earlier = found.setdefault(this_path().context, classes)
        if earlier != classes and any((*earlier, *classes)):
            raise Untraceable("its branches return different types")
        if not any(classes):
            return result
        return structure.pack(array_of(x) if kind else x for kind, x in zip(classes, leaves))

    traced = trace(function, spec, unpacks, finish)
    return traced if isinstance(traced, NotTraced) else ArrayTrace(traced, [*found.values()][-1])
