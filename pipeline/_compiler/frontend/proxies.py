"""What traced code sees in place of the objects that it captured."""

from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import Any, NoReturn

from .state import Impure, Untraceable

MISSING: Any = object()
_HINTS = {
    ("numpy.random", "random."): "draws compile, but seed a generator outside the function",
    ("PIL.", "cv2.", "torchvision."): "`pipeline.io` and `pipeline.image` are native",
    ("tensorflow",): "write it in NumPy",
}


BINARY_METHODS = [
    f"__{prefix}{name}__"
    for name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
    for prefix in ("", "r", "i")
] + [f"__{name}__" for name in ("lt", "le", "gt", "ge", "divmod", "rdivmod")]
OTHER_METHODS = [
    f"__{name}__"
    for name in """
        len iter next reversed contains getitem setitem delitem array hash eq ne str repr
        format index int float complex bytes neg pos abs invert round trunc floor ceil fspath
    """.split()  # noqa: SIM905
]


class Proxy:
    """Stands for `real`. It allows the reads and calls that it is given, and nothing else.

    `holds` is all that those can reach of what the function itself made.
    """

    # Traced code may not name an attribute that starts with `_traced`.
    __slots__ = ("_traced_call", "_traced_holds", "_traced_name", "_traced_read", "_traced_real")
    #: False if `real` only shows the type.
    _traced_is_real = True
    #: Whether a tracer on its left leaves an operator to it.
    _traced_has_operators = False

    def __init__(
        self,
        real: Any,
        name: str,
        *,
        read: Callable[[str], Any] | None = None,
        call: Callable[..., Any] | None = None,
        holds: tuple[Any, ...] = (),
    ) -> None:
        self._traced_real = real
        self._traced_name = name
        self._traced_read = read
        self._traced_call = call
        self._traced_holds = holds

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_traced"):
            raise AttributeError(attribute)
        if attribute.startswith("__") and attribute != "__numpy_dtype__":
            self._traced_refuse()  # C code is asking
        return self._traced_get(attribute)

    def _traced_get(self, attribute: str) -> Any:
        if self._traced_read is None:
            self._traced_refuse()
        return self._traced_read(attribute)

    def __setattr__(self, attribute: str, value: Any) -> None:
        if attribute.startswith("_traced"):
            object.__setattr__(self, attribute, value)
        else:
            self._traced_set(attribute, value)

    def __delattr__(self, attribute: str) -> None:
        self._traced_set(attribute, MISSING)

    def _traced_set(self, attribute: str, value: Any) -> None:
        raise Impure(
            f"assigning to `.{attribute}` of an object from outside the function; "
            "use a local variable"
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._traced_call is None:
            self._traced_refuse()
        return self._traced_call(*args, **kwargs)

    def __bool__(self) -> bool:
        bases = type(self._traced_real).__mro__
        if any("__bool__" in vars(base) or "__len__" in vars(base) for base in bases):
            self._traced_refuse()
        return True

    def _traced_refuse(self, *args: object) -> NoReturn:
        name = self._traced_name
        hint = next((f"; {hint}" for start, hint in _HINTS.items() if name.startswith(start)), "")
        lacks_form = name.startswith(("numpy.", "math.")) and not hint
        problem = "has no native form" if lacks_form else "is not known to be pure"
        raise Impure(f"`{name}` {problem}{hint}")


for _name in (*BINARY_METHODS, *OTHER_METHODS):
    setattr(Proxy, _name, lambda proxy, *args: proxy._traced_refuse())


class ValueProxy(Proxy):
    """For another library's value, such as a tensor. `state` holds the tracers that make it up.

    A join merges two of one class as it would their states.
    """

    __slots__ = ()
    _traced_is_real, _traced_has_operators = False, True
    #: NumPy's scalars then leave an operator to this class, as tracers do.
    __array_ufunc__ = None

    def __init__(self, example: Any, name: str, state: Any) -> None:
        super().__init__(example, name, holds=(state,))

    def _traced_with_fields(self, state: Any) -> "ValueProxy":
        merged = object.__new__(type(self))
        ValueProxy.__init__(merged, self._traced_real, self._traced_name, state)
        return merged

    def _traced_passed_to(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """`function(self, ...)`, for `len`, `operator.index` and the allowed functions."""
        raise Untraceable(f"passing a `{self._traced_name}` to `{function.__name__}`")

    def _traced_as_argument(self) -> Any:
        """What NumPy would take it for, if that is a built-in container, and otherwise itself."""
        return self

    def _traced_formatted(self) -> Any:
        """What `str` gives, if that is known, and otherwise itself."""
        return self

    def _traced_exit(self) -> None:
        """Ends a `with` statement, which was given the value itself."""
        self._traced_refuse()

    def _traced_refuse(self, *args: object) -> NoReturn:
        raise Untraceable(f"this use of a `{self._traced_name}` has no native form")


def as_arguments(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    def plain(value: Any) -> Any:
        return value._traced_as_argument() if isinstance(value, ValueProxy) else value

    return tuple(map(plain, args)), {name: plain(value) for name, value in kwargs.items()}


class Unknown(Proxy):
    """The result of a statement that cannot be traced, while looking for more such statements."""

    __slots__ = ()
    _traced_is_real = False

    def _traced_get(self, *args: Any, **kwargs: Any) -> Any:
        return self

    __call__ = __getitem__ = __setitem__ = _traced_set = _traced_get

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Any:
        return iter([self])

    def _traced_refuse(self, *args: object) -> NoReturn:
        raise Untraceable("a value that is not known")


UNKNOWN = Unknown(None, "a value that is not known")
for _name in (*BINARY_METHODS, "__eq__", "__ne__", "__neg__", "__invert__"):
    setattr(Unknown, _name, Unknown._traced_get)


def is_local_function(value: object) -> bool:
    """One of possibly many with the same code. They may share a trace, which must then not depend
    on which of them it was given."""
    return type(value) is FunctionType and "<" in value.__qualname__


class FunctionProxy(Proxy):
    """For a function or class, whose truth and equality run none of the user's code."""

    __slots__ = ()

    def __hash__(self) -> int:
        real = self._traced_real
        return hash(real.__code__ if is_local_function(real) else real)

    def __eq__(self, other: object) -> bool:
        own = self._traced_real
        real = other._traced_real if isinstance(other, FunctionProxy) else other
        if isinstance(real, Proxy):
            return NotImplemented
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
