"""What traced code sees in place of the objects that it captured."""

from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any, NoReturn

from .state import Untraceable

MISSING: Any = object()
_HINTS = {
    ("numpy.random", "random."): "draws compile, but seed a generator outside the function",
    ("torch.rand",): "use `np.random` or `pipeline.random`",
    ("PIL.", "cv2.", "torchvision."): "`pipeline.io` and `pipeline.image` are native",
    ("open", "io.open", "_io.open"): "use `pipeline.io.read_file`",
    ("tensorflow",): "write it in NumPy",
}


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
    name = proxy._traced_name
    hint = next((f"; {hint}" for start, hint in _HINTS.items() if name.startswith(start)), "")
    lacks_form = name.startswith(("numpy.", "math.")) and not hint
    problem = "has no native form" if lacks_form else "is not known to be pure"
    raise Untraceable(f"`{name}` {problem}{hint}")


for _name in (
    *("bool", "len", "iter", "next", "contains", "getitem", "setitem", "delitem", "array"),
    *("hash", "eq", "ne", "str", "repr", "format", "index", "int", "float"),
):
    setattr(Proxy, f"__{_name}__", _refuse)


def is_local_function(value: object) -> bool:
    """One of possibly many with the same code. They may share a trace, which must then not depend
    on which of them it was given."""
    return type(value) is FunctionType and "<" in value.__qualname__


class FunctionProxy(Proxy):
    """For a function or class, whose truth and equality run none of the user's code."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return True

    def __hash__(self) -> int:
        real = self._traced_real
        return hash(real.__code__ if is_local_function(real) else real)

    def __eq__(self, other: object) -> bool:
        own, real = self._traced_real, other._traced_real if type(other) is FunctionProxy else other
        if is_local_function(own) and type(real) is FunctionType and real.__code__ is own.__code__:
            raise Untraceable(f"comparing `{own.__qualname__}` with another of its kind")
        return bool(own == real)

    def __ne__(self, other: object) -> bool:
        return not self == other


def cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
