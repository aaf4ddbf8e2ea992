"""The symbolic values that a function is called on."""

from collections.abc import Callable, Iterator
from enum import Enum
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from .._compile import ir
from .._compile.ir import Value
from .._runtime import leaves
from .._spec import DType, Shape
from .state import Untraceable

_LARGEST_COPIED = 1 << 20

#: What each NumPy function, method, attribute and operator does to tracers. Filled by rules/.
RULES: dict[object, Callable[..., Any]] = {}


def rule(*keys: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A key is a NumPy function, ".name" for an attribute, or "name" for a method."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(keys, function))
        return function

    return register


class Kind(Enum):
    """What the value would be in plain Python."""

    ARRAY = "array"
    SCALAR = "NumPy scalar"
    WEAK = "Python number"
    STRING = "bytes"


class Storage:
    """The memory that an array and its views share. Writing replaces `value`."""

    def __init__(self, value: Value, frozen_because: str | None = None) -> None:
        self.value = value
        self.frozen_because = frozen_because


#: Takes a value to a view of it.
View = Callable[[Value], Value]


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise Untraceable(f"{what} a traced value")

    return refuse


class Tracer:
    # Traced code may not name an attribute that starts with `_traced`.
    __slots__ = ("_traced_kind", "_traced_storage", "_traced_views")

    def __init__(self, storage: Storage, kind: Kind, views: tuple[View, ...] = ()) -> None:
        self._traced_storage = storage
        self._traced_kind = kind
        self._traced_views = views

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise Untraceable("converting a traced value to a real array")
        if self._traced_kind in (Kind.ARRAY, Kind.SCALAR):
            if attribute := RULES.get(f".{name}"):
                return attribute(self)
            if method := RULES.get(name):
                return lambda *args, **kwargs: method(self, *args, **kwargs)
        raise Untraceable(f"`.{name}` of a traced {self._traced_kind.value}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            raise Untraceable(f"`{ufunc.__name__}.{method}`")
        return RULES["__array_ufunc__"](ufunc, *inputs, **kwargs)

    def __array_function__(self, function: Any, types: object, args: Any, kwargs: Any) -> Any:
        if function not in RULES:
            raise Untraceable(f"`np.{function.__name__}` has no native form")
        return RULES[function](*args, **kwargs)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __len__(self) -> int:
        shape = shape_of(self)
        if self._traced_kind is not Kind.ARRAY or not shape or shape[0] is None:
            raise Untraceable("a loop whose length depends on the data")
        return shape[0]

    def __bool__(self) -> bool:
        return bool(RULES["__bool__"](self))

    def __getitem__(self, index: object) -> Any:
        return RULES["__getitem__"](self, index)

    def __setitem__(self, index: object, value: object) -> None:
        RULES["__setitem__"](self, index, value)

    __array__ = _refusal("making a real array from")
    __hash__ = _refusal("hashing, as a set or dict does,")
    __str__ = __repr__ = __format__ = __bytes__ = _refusal("formatting")
    __index__ = __int__ = __float__ = __complex__ = _refusal("needing a real number from")
    __contains__ = _refusal("`in` on")
    __delitem__ = _refusal("`del` on")


def _operator(name: str) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if name not in RULES:
            raise Untraceable(f"`{name}` on a traced value")
        return RULES[name](*operands)

    return apply


BINARY = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
    *("and", "or", "xor", "lshift", "rshift"),
)
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
for _name in (
    *(prefix + name for name in BINARY for prefix in ("", "r", "i")),
    *COMPARISONS,
    *("neg", "pos", "abs", "invert", "divmod", "rdivmod", "round"),
):
    setattr(Tracer, f"__{_name}__", _operator(f"__{_name}__"))


def value_of(operand: object) -> Value:
    """The current value of a tracer, or a constant for anything that converts to an array."""
    if isinstance(operand, Tracer):
        value = operand._traced_storage.value
        for view in operand._traced_views:
            value = view(value)
        return value
    if isinstance(operand, list | tuple) and any(map(contains_tracer, operand)):
        return value_of(RULES[np.array](operand))
    array = leaves.as_array(list(operand) if isinstance(operand, tuple | range) else operand)
    if array is None:
        raise Untraceable(f"a {type(operand).__name__} is not an array")
    return snapshot(array)


def snapshot(array: NDArray[Any]) -> Value:
    return ir.constant(array.copy(order="K") if array.nbytes <= _LARGEST_COPIED else array)


def contains_tracer(operand: object) -> bool:
    if isinstance(operand, list | tuple):
        return any(map(contains_tracer, operand))
    return isinstance(operand, Tracer)


def kind_of(operand: object) -> Kind:
    if isinstance(operand, Tracer):
        return operand._traced_kind
    if isinstance(operand, bytes | str):
        return Kind.STRING
    if isinstance(operand, np.generic):
        return Kind.SCALAR
    return Kind.WEAK if type(operand) in (bool, int, float) else Kind.ARRAY


def shape_of(operand: Any) -> Shape:
    """The sizes known before any data is, and None for the rest."""
    return value_of(operand).form.shape if contains_tracer(operand) else np.shape(operand)


def dtype_of(operand: Any) -> DType:
    return operand.dtype if isinstance(operand, np.ndarray) else value_of(operand).form.dtype


def wrap(value: Value, kind: Kind | None = None) -> Any:
    """A new array, or at rank 0 a scalar. Constant scalars are real, so Python can use them."""
    if kind is None:
        scalar = Kind.STRING if value.form.dtype.hasobject else Kind.SCALAR
        kind = Kind.ARRAY if value.form.shape else scalar
    if kind is not Kind.ARRAY and (array := value.array) is not None:
        return array.item() if kind is Kind.WEAK else array[()]
    return Tracer(Storage(value), kind)


def view_of(array: object, view: View) -> Any:
    """An array that shares the memory of `array`, and so sees later writes to it."""
    result = view(value_of(array))
    if not isinstance(array, Tracer) or array._traced_kind is not Kind.ARRAY:
        return wrap(result, Kind.ARRAY)
    return Tracer(array._traced_storage, Kind.ARRAY, (*array._traced_views, view))


def maybe_view_of(array: object, value: Value) -> Any:
    """For results that NumPy copies or shares, depending on strides. Neither may be written to."""
    reason = "an array that may share memory with another"
    if isinstance(array, Tracer) and array._traced_kind is Kind.ARRAY:
        array._traced_storage.frozen_because = array._traced_storage.frozen_because or reason
    return Tracer(Storage(value, reason), Kind.ARRAY)
