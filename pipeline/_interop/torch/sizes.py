"""The tuples that torch makes of its own classes."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..._compiler.frontend.control.containers import get_item
from ..._compiler.frontend.proxies import Proxy, ValueProxy
from .dtypes import torch


class _TupleProxy(ValueProxy):
    __slots__ = ()

    def _traced_passed_to(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return len(self) if function is len else super()._traced_passed_to(function)

    def __len__(self) -> int:
        return len(self._traced_holds[0])

    def __iter__(self) -> Iterator[Any]:
        return iter(tuple(self._traced_holds[0]))

    def __reversed__(self) -> Iterator[Any]:
        return iter(tuple(self)[::-1])

    def __getitem__(self, index: Any) -> Any:
        return get_item(self._traced_holds[0], index)

    def __bool__(self) -> bool:
        return bool(self._traced_holds[0])


class SizeProxy(_TupleProxy):
    __slots__ = ()

    def __init__(self, sizes: Any) -> None:
        super().__init__(torch().Size(), "torch.Size", tuple(sizes))

    def _traced_get(self, name: str) -> Any:
        if name != "numel":
            self._traced_refuse()
        return Proxy(None, name, call=partial(math.prod, tuple(self)), holds=(self,))

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return SizeProxy(found) if isinstance(index, slice) else found

    def _traced_as_argument(self) -> tuple[Any, ...]:
        return tuple(self)

    def __contains__(self, size: Any) -> bool:
        return size in tuple(self)

    def __eq__(self, other: object) -> bool:
        return tuple(self) == (tuple(other) if isinstance(other, SizeProxy) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __add__(self, other: Any) -> "SizeProxy":
        if not isinstance(other, tuple | SizeProxy):
            self._traced_refuse()
        return SizeProxy((*self, *other))

    __iadd__ = __add__


class ValuesAndIndices(_TupleProxy):
    """What `max` along an axis gives, and its like."""

    __slots__ = ()

    def __init__(self, name: str, values: Any, indices: Any) -> None:
        example = getattr(torch().return_types, name)((None, None))
        super().__init__(example, f"torch.return_types.{name}", (values, indices))

    def _traced_get(self, name: str) -> Any:
        if name not in ("values", "indices"):
            self._traced_refuse()
        return self[name == "indices"]


def sizes_from(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """For a function that takes integers either one by one or as a sequence."""
    is_sequence = len(arguments) == 1 and isinstance(arguments[0], tuple | list | SizeProxy)
    return tuple(arguments[0]) if is_sequence else arguments
