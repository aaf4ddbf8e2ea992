"""What traced code sees in place of the objects that it captured."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from .state import Untraceable


class Proxy:
    """Stands for `real`. It allows the reads and calls that it is given, and nothing else."""

    # Traced code may not name an attribute that starts with `_traced`.
    __slots__ = ("_traced_call", "_traced_name", "_traced_read", "_traced_real")

    def __init__(
        self,
        real: Any,
        name: str,
        *,
        read: Callable[[str], Any] | None = None,
        call: Callable[..., Any] | None = None,
    ) -> None:
        self._traced_real = real
        self._traced_name = name
        self._traced_read = read
        self._traced_call = call

    def __getattr__(self, attribute: str) -> Any:
        if self._traced_read is None or (
            attribute.startswith("__") and attribute != "__numpy_dtype__"
        ):
            _refuse(self)
        return self._traced_read(attribute)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._traced_call is None:
            _refuse(self)
        return self._traced_call(*args, **kwargs)


def _refuse(proxy: Proxy, *args: object) -> NoReturn:
    hint = ""
    if proxy._traced_name.startswith(("numpy.random", "random")):
        hint = "; use `pipeline.random`"
    raise Untraceable(f"`{proxy._traced_name}` is not known to be pure{hint}")


for _name in (
    *("bool", "len", "iter", "next", "contains", "getitem", "setitem", "delitem", "array"),
    *("hash", "eq", "ne", "str", "repr", "format", "index", "int", "float"),
):
    setattr(Proxy, f"__{_name}__", _refuse)


class FunctionProxy(Proxy):
    """For a function or class, whose truth and equality run none of the user's code."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return True

    def __hash__(self) -> int:
        return hash(self._traced_real)

    def __eq__(self, other: object) -> bool:
        return bool(
            self._traced_real == (other._traced_real if type(other) is FunctionProxy else other)
        )

    def __ne__(self, other: object) -> bool:
        return not self == other


def _read_only(*mutators: str) -> Callable[[Any], Any]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise Untraceable("changing a list, dict or set from outside the function")

    def decorate(container: Any) -> Any:
        for name in mutators:
            setattr(container, name, refuse)
        return container

    return decorate


_ITEMS = ("__setitem__", "__delitem__", "clear", "pop")


@_read_only(
    *_ITEMS, "__iadd__", "__imul__", "append", "extend", "insert", "remove", "reverse", "sort"
)
class CapturedList(list[Any]):
    __slots__ = ()


@_read_only(*_ITEMS, "__ior__", "popitem", "setdefault", "update")
class CapturedDict(dict[Any, Any]):
    __slots__ = ()


@_read_only(
    *("__iand__", "__ior__", "__isub__", "__ixor__", "add", "clear", "discard", "pop", "remove"),
    *("difference_update", "intersection_update", "symmetric_difference_update", "update"),
)
class CapturedSet(set[Any]):
    __slots__ = ("_traced_order",)

    def __init__(self, real: set[Any]) -> None:
        super().__init__(real)
        self._traced_order = tuple(real)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._traced_order)
