"""Batches that a user's function collates."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._base.stored_names import stored_as
from .._plan.logical.batch import Uncollated
from .._plan.logical.maps import Map
from .._plan.logical.node import Node, name_of

_HUGGING_FACE = ("transformers", "trl")


def _as_in_datasets(value: Any) -> Any:
    """Lists, Python's numbers and `str`, as the rows of a `datasets.Dataset` have."""
    if isinstance(value, np.ndarray | np.generic):
        if value.ndim > 1 or not value.dtype.hasobject:
            return value.tolist() if value.ndim < 2 else value
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _as_in_datasets(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_in_datasets, value))
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value


@stored_as("_collate")
def _collate(function: Callable[..., Any], wants_lists: bool, batch: Uncollated) -> Any:
    return function(_as_in_datasets(batch.elements) if wants_lists else batch.elements)


def collated(batches: Node, function: Callable[..., Any], calls: int | None) -> Node:
    """`batches` gives each as an Uncollated."""
    owner = getattr(function, "__self__", function)
    modules = [*(kind.__module__ for kind in type(owner).__mro__), getattr(owner, "__module__", "")]
    wants_lists = any(str(module).partition(".")[0] in _HUGGING_FACE for module in modules)
    label = f"collate({name_of(function)})"
    return Map(batches, partial(_collate, function, wants_lists), calls, part_of=label)
