"""The Python types in a traced sample, and how to make samples and batches of them from arrays."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data._utils import collate

from ...._compiler.frontend.allowlist import is_constant, is_plain_namedtuple
from ...._compiler.frontend.control.containers import (
    CapturedDict,
    CapturedList,
    CapturedOrderedDict,
)
from ...._compiler.frontend.proxies import Proxy
from ...._compiler.frontend.state import Untraceable
from ...._compiler.frontend.tracer import Kind, Tracer, kind_of, value_of, wrap
from ...._compiler.introspection.references import names_in
from ...._interop.torch.tensors import TensorProxy, array_of

_MOST_LEAVES = 512
_CONTAINERS: dict[type, type] = {
    **{kind: kind for kind in (tuple, list, dict, OrderedDict)},
    **{CapturedList: list, CapturedDict: dict, CapturedOrderedDict: OrderedDict},
}
_PLAIN = (bool, int, float, str, bytes)


def _text(encoded: bytes) -> str:
    return encoded.decode(errors="surrogateescape")


def _array(row: Any) -> Any:
    return np.require(row, requirements="W")


def _tensor(row: Any) -> torch.Tensor:
    return torch.from_numpy(_array(row))


#: From a row as the runtime exports it, to what `__getitem__` would have returned.
_CONVERSIONS: dict[Kind, Callable[[Any], Any]] = {
    Kind.ARRAY: _array,
    Kind.SCALAR: lambda row: row,
    Kind.WEAK: np.generic.item,
    Kind.STRING: bytes,
    Kind.STR: _text,
    Kind.SCALAR_LIST: list,
    Kind.WEAK_LIST: np.ndarray.tolist,
    Kind.STRING_LIST: list,
    Kind.STR_LIST: lambda row: list(map(_text, row)),
}


class Leaf(NamedTuple):
    #: A tracer's kind, or the class of a tensor.
    kind: Kind | type
    dtype: np.dtype[Any]

    @property
    def is_text(self) -> bool:
        return self.kind in (Kind.STR, Kind.STRING)

    @property
    def collates_by_stacking(self) -> bool:
        """Whether `default_collate` gives just the stacked rows."""
        if self.kind in (Kind.SCALAR, Kind.WEAK):
            return self.dtype.kind in "bif" or self.dtype == np.uint8
        if self.kind is Kind.ARRAY or isinstance(self.kind, type):
            return self.dtype.kind in "biufc"
        return self.is_text

    def sample(self, rows: Iterator[Any]) -> Any:
        if isinstance(self.kind, Kind):
            return _CONVERSIONS[self.kind](next(rows))
        tensor = _tensor(next(rows))
        return tensor if self.kind is torch.Tensor else tensor.as_subclass(self.kind)

    def batch(self, columns: Iterator[Any], sequence: type) -> Any:
        column = next(columns)
        return sequence(map(_CONVERSIONS[self.kind], column)) if self.is_text else column  # type: ignore[index]


class _WithAttributes(NamedTuple):
    """Makes such as torchvision's boxes. Each attribute is a constant, or else is given."""

    constants: tuple[tuple[str, Any], ...]

    def __call__(self, tensor: torch.Tensor, attributes: dict[str, Any]) -> torch.Tensor:
        vars(tensor).update(self.constants, **attributes)
        return tensor


class Nest(NamedTuple):
    container: Any
    keys: tuple[Any, ...] | None
    children: tuple["Leaf | Nest", ...]

    @property
    def collates_by_stacking(self) -> bool:
        is_plain = isinstance(self.container, type) and self.container is not type(None)
        return is_plain and all(child.collates_by_stacking for child in self.children)

    def _packed(self, container: Any, items: list[Any]) -> Any:
        if self.keys is not None:
            return container(zip(self.keys, items))
        return container(items) if container in (list, tuple) else container(*items)

    def sample(self, rows: Iterator[Any]) -> Any:
        return self._packed(self.container, [child.sample(rows) for child in self.children])

    def batch(self, columns: Iterator[Any], sequence: type) -> Any:
        """`default_collate` leaves text in the `sequence` that it gathered it in."""
        sequence = tuple if self.keys is None else list
        items = [child.batch(columns, sequence) for child in self.children]
        return self._packed(list if self.container is tuple else self.container, items)


SampleType = Leaf | Nest


def _leaf(value: Any, leaves: list[Tracer]) -> Leaf:
    kind: Kind | type
    if isinstance(value, TensorProxy):
        kind, value = type(value._traced_real), array_of(value)
    elif type(value) in (Tracer, *_PLAIN) or isinstance(value, np.number | np.bool_):
        kind = kind_of(value)
    else:
        name = value._traced_name if isinstance(value, Proxy) else type(value).__name__
        raise Untraceable(f"it returns `{name}`, which is not a tensor, an array, a number or text")
    traced = value_of(value)
    if kind is Kind.ARRAY and traced.dtype.hasobject:
        raise Untraceable("it returns an array of objects")
    if len(leaves) == _MOST_LEAVES:
        raise Untraceable(f"it returns more than {_MOST_LEAVES} values")
    leaves.append(wrap(traced, Kind.ARRAY))
    return Leaf(kind, traced.dtype)


def sample_type(value: Any, leaves: list[Tracer]) -> SampleType:
    """For what traced code has returned. It appends the arrays to `leaves`."""
    if value is None:
        return Nest(type(None), None, ())
    if isinstance(value, TensorProxy) and (attributes := value._traced_attributes()):
        constants = {name: each for name, each in attributes.items() if is_constant(each)}
        others = {name: each for name, each in attributes.items() if name not in constants}
        children = _leaf(value, leaves), sample_type(others, leaves)
        return Nest(_WithAttributes(tuple(constants.items())), None, children)
    kind = type(value)
    container = kind if is_plain_namedtuple(kind) else _CONTAINERS.get(kind)
    if container is None:
        return _leaf(value, leaves)
    keys = tuple(value) if isinstance(value, dict) else None
    if keys and not all(type(key) in _PLAIN for key in keys):
        raise Untraceable("it returns a dict whose keys are not numbers or text")
    items = value if keys is None else value.values()
    return Nest(container, keys, tuple(sample_type(item, leaves) for item in items))


def tensors_of(columns: Sequence[Any]) -> list[Any]:
    """Text stays as it is."""
    return [column if column.dtype.hasobject else _tensor(column) for column in columns]


def is_default_collate(collate_fn: Any) -> bool:
    """False too if the user has added to the table of types that it reads."""
    functions = (collate_fn, collate.collate, *collate.default_collate_fn_map.values())
    are_torchs = all(getattr(each, "__globals__", None) is vars(collate) for each in functions)
    return are_torchs and collate_fn is collate.default_collate


def only_regroups(collate_fn: Any) -> bool:
    """Whether it copies no arrays, as with a detector's `tuple(zip(*batch))`."""
    if any(collate_fn is each for each in (list, tuple, collate.default_convert)):
        return True
    is_plain = type(collate_fn) is FunctionType and not collate_fn.__closure__
    return is_plain and names_in(collate_fn.__code__) <= {"dict", "list", "tuple", "zip"}
