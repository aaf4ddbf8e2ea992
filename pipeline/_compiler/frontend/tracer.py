"""The symbolic values that a function is called on."""

import inspect
import sys
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from typing import Any, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from ..._runtime.core import leaves
from ..._types.spec import DType, Shape
from .. import ir
from ..ir import Value
from . import bytecode
from .proxies import Proxy
from .reference_counts import is_replaceable
from .state import REAL_GLOBALS, Strategy, Untraceable, current_path, lose_c_order, this_path

#: What each NumPy function, method, attribute and operator does to tracers. Filled by rules/.
RULES: dict[object, Callable[..., Any]] = {}


def rule(*keys: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A key is a NumPy function, ".name" for an attribute, or "name" for a method."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(keys, function))
        return function

    return register


class Family(Enum):
    """Values that have rules of their own. Such a rule may return NotImplemented, to leave the
    call to the general rule."""

    TEXT = "text"
    TIME = "time"
    LIST = "list"
    NUMBER = "number"

    def rule(self, *keys: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        return rule(*((self, key) for key in keys))


def _call_rule(function: Callable[..., Any], key: Any, args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError:
            return RULES["__arguments__"](key, args, kwargs)
        raise


def apply_rule(key: Any, /, *args: Any, **kwargs: Any) -> Any:
    return in_own_order(partial(_apply_rule, key), args, kwargs)


def in_own_order(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls a rule. If no operand is transposed, what was transposed earlier does not matter."""
    path = current_path()
    if path is None or path.keeps_c_order or not _has_axes_in_order((args, (*kwargs.values(),))):
        return function(*args, **kwargs)
    path.keeps_c_order = True
    try:
        return function(*args, **kwargs)
    finally:
        path.keeps_c_order = False


def _has_axes_in_order(operand: object) -> bool:
    if isinstance(operand, list | tuple):
        return all(map(_has_axes_in_order, operand))
    if not isinstance(operand, Tracer):
        return True
    storage, views = operand._traced_storage, operand._traced_views
    if storage.value.rank < 2 and not views:
        return True
    return storage.is_c_order and all(view.keeps_axis_order for view in views)


def _apply_rule(key: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A method has the family of its owner, and a function that of any argument."""
    for family in dict.fromkeys(map(family_of, args[:1] if isinstance(key, str) else args)):
        own = family and RULES.get((family, key))
        if own and (result := _call_rule(own, key, args, kwargs)) is not NotImplemented:
            return result
    if key not in RULES:
        return RULES["__call_numpy__"](key, *args, **kwargs)
    if not _keeps_lists(key):
        args, kwargs = lists_as_arrays(args), {k: lists_as_arrays(v) for k, v in kwargs.items()}
    return _call_rule(RULES[key], key, args, kwargs)


def _keeps_lists(key: Any) -> bool:
    """Whether a general rule must tell a list from the array that NumPy would make of it."""
    is_operator = isinstance(key, str) and key.startswith("__") and key != "__getitem__"
    return is_operator or key in _TAKE_LISTS


_TAKE_LISTS = (bytes, np.array, np.asanyarray, np.asarray, np.fromiter, np.isscalar, np.trim_zeros)


class Kind(Enum):
    """What the value would be in plain Python."""

    ARRAY = "array"
    SCALAR = "NumPy scalar"
    WEAK = "Python number"
    STRING = "bytes"
    #: Held as UTF-8.
    STR = "str"
    # Lists whose length depends on the data. rules/lists.py describes them.
    SCALAR_LIST = "list of NumPy scalars"
    WEAK_LIST = "list of Python numbers"
    STRING_LIST = "list of bytes"
    STR_LIST = "list of str"
    ARRAY_LIST = "list of arrays"
    NESTED_LIST = "list of lists of Python numbers"
    MIXED_LIST = "list of items of several types"
    WIDENED_LIST = "list of numbers of several dtypes"
    # Only the items of such lists have these kinds, and `wrap` makes no tracer of them.
    HELD_ARRAY = "array in a list"
    HELD_LIST = "list in a list"
    #: Its own type is lost, but NumPy would make the same array of it.
    MIXED = "item of a mixed list"
    #: As MIXED, but only the whole list is sure to give that dtype.
    WIDENED = "item of a widened list"


#: The kind of a list, by the kind of its items; and the reverse.
LIST_KINDS = {
    Kind.SCALAR: Kind.SCALAR_LIST,
    Kind.WEAK: Kind.WEAK_LIST,
    Kind.STRING: Kind.STRING_LIST,
    Kind.STR: Kind.STR_LIST,
    Kind.HELD_ARRAY: Kind.ARRAY_LIST,
    Kind.HELD_LIST: Kind.NESTED_LIST,
    Kind.MIXED: Kind.MIXED_LIST,
    Kind.WIDENED: Kind.WIDENED_LIST,
}
#: A list of a known length up to this is a real one, of traced items.
MOST_LISTED = 32
#: Nothing may change such an item, since the list would not see that.
HELD = "an item of a list of run-time length; copy it first"
ITEM_KINDS = {kind: item for item, kind in LIST_KINDS.items()}
_ALWAYS_TRACED = (Kind.ARRAY, Kind.MIXED_LIST, Kind.WIDENED_LIST)


class Storage:
    """The memory that an array and its views share. Writing replaces `value`."""

    def __init__(self, value: Value, frozen_because: str | None = None) -> None:
        self.value = value
        self.frozen_because = frozen_because
        path = current_path()
        #: Whether NumPy is sure to use C order, which decides whether a reshape is a view.
        self.is_c_order = path is not None and path.keeps_c_order
        #: The storages that may share this memory in NumPy, including this one.
        self.aliases = [self]
        #: An alias was written to, so the contents are unknown.
        self.is_stale = False
        #: The views that the latest write went through.
        self.written_through: tuple[View, ...] | None = None
        #: It stands for a view whose strides may be negative.
        self.may_run_backwards = False

    def freeze(self, reason: str) -> None:
        self.frozen_because = self.frozen_because or reason


class View(Protocol):
    """A view of an array, such as a slice or a transpose."""

    @property
    def keeps_c_order(self) -> bool: ...

    @property
    def keeps_axis_order(self) -> bool:
        """Whether longer strides still come first, so that a copy by NumPy is in C order."""

    @property
    def may_reverse(self) -> bool: ...

    @property
    def is_writable(self) -> bool: ...

    def get(self, base: Value) -> Value: ...

    def put(self, base: Value, part: Value) -> Value:
        """Returns `base` with `part` written through the view."""

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        """Tokens, which are equal only where NumPy's strides are sure to be."""


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise Untraceable(f"{what} a traced value")

    return refuse


class Tracer:
    # Traced code may not name an attribute that starts with `_traced`.
    __slots__ = (
        "_traced_kind",
        "_traced_seen",
        "_traced_storage",
        "_traced_views",
        "_traced_weak_if",
    )

    def __init__(self, storage: Storage, kind: Kind, views: tuple[View, ...] = ()) -> None:
        self._traced_storage = storage
        self._traced_kind = kind
        self._traced_views = views
        #: The storage's value when the views were last applied, and what they gave.
        self._traced_seen: tuple[Value, Value] | None = None
        #: For a SCALAR such as `max(x, 0)`: the condition under which it is a Python number.
        self._traced_weak_if: Value | None = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise Untraceable("converting a traced value to a real array")
        is_numpys = (kind := kind_of(self)) in (Kind.ARRAY, Kind.SCALAR)
        if is_numpys and (attribute := RULES.get(f".{name}")):
            return attribute(self)
        if (is_numpys and name in RULES) or (family_of(self), name) in RULES:
            return lambda *args, **kwargs: apply_rule(name, self, *args, **kwargs)
        raise Untraceable(f"`.{name}` of a traced {kind.value} has no native form")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__":
            raise Untraceable(f"`{ufunc.__name__}.{method}`")
        return RULES["__array_ufunc__"](ufunc, *inputs, **kwargs)

    def __array_function__(self, function: Any, types: object, args: Any, kwargs: Any) -> Any:
        return apply_rule(function, *args, **kwargs)

    def __iter__(self) -> Iterator[Any]:
        caller = sys._getframe(1)
        count = bytecode.unpacked_count(caller.f_code, caller.f_lasti)
        if count is not None and known_length(self) is None:
            return (item for item in RULES["unpack"](self, count))
        is_long_list = family_of(self) is Family.LIST and len(self) > MOST_LISTED
        if (
            is_long_list
            and REAL_GLOBALS in caller.f_globals
            and this_path().context.strategy is Strategy.FORK_STATEMENTS
        ):
            raise Untraceable("a loop over a long list")  # rewritten code need not unroll it
        return (self[i] for i in range(len(self)))

    def __len__(self) -> int:
        if (length := known_length(self)) is None:
            raise Untraceable("a loop whose length depends on the data")
        return length

    def __bool__(self) -> bool:
        return bool(apply_rule("__bool__", self))

    def __getitem__(self, index: object) -> Any:
        return apply_rule("__getitem__", self, index)

    def __setitem__(self, index: object, value: object) -> None:
        apply_rule("__setitem__", self, index, value)

    def __delitem__(self, index: object) -> None:
        apply_rule("__delitem__", self, index)

    def __contains__(self, item: object) -> bool:
        return bool(apply_rule("__contains__", self, item))

    def __index__(self) -> int:
        return int(RULES["__index__"](self, sys._getframe(1)))

    def __format__(self, spec: str = "") -> str:
        raise Untraceable("formatting a traced value")

    __str__ = __format__
    __array__ = _refusal("making a real array from")
    __hash__ = _refusal("hashing, as a set or dict does,")
    __repr__ = __bytes__ = _refusal("formatting")
    __int__ = __float__ = __complex__ = _refusal("needing a real number from")


def _operator(name: str) -> Callable[..., Any]:
    def plain(tracer: Tracer, *others: Any) -> Any:
        is_theirs = others and isinstance(others[0], Proxy) and others[0]._traced_has_operators
        return NotImplemented if is_theirs else apply_rule(name, tracer, *others)

    def reflected(tracer: Tracer, other: Any) -> Any:
        if isinstance(other, list) and not is_array(tracer):
            references = sys.getrefcount(other)
            if not is_replaceable(references, sys._getframe(1)):
                RULES["grow a list"](other, tracer if name == "__radd__" else other)
        return apply_rule(name, tracer, other)

    return reflected if name in ("__radd__", "__rmul__") else plain


_BINARY = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
    *("and", "or", "xor", "lshift", "rshift"),
)
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
for _name in (
    *(prefix + name for name in _BINARY for prefix in ("", "r", "i")),
    *_COMPARISONS,
    *("neg", "pos", "abs", "invert", "divmod", "rdivmod", "round"),
):
    setattr(Tracer, f"__{_name}__", _operator(f"__{_name}__"))


def _through_views(tracer: Tracer) -> Value:
    value = base = tracer._traced_storage.value
    if tracer._traced_seen is None or tracer._traced_seen[0] != base:
        for view in tracer._traced_views:
            value = view.get(value)
        tracer._traced_seen = base, value
    return tracer._traced_seen[1]


def value_of(operand: object) -> Value:
    """The current value of a tracer, or a constant for anything that converts to an array."""
    if isinstance(operand, Tracer):
        if operand._traced_storage.is_stale:
            raise Untraceable("reading an array after a write to one that may share its memory")
        if operand._traced_kind in ITEM_KINDS:
            return RULES["list as array"](operand)  # type: ignore[no-any-return]
        _note_order(operand._traced_storage.value.memory)
        return _through_views(operand)
    if isinstance(operand, list | tuple) and any(map(contains_tracer, operand)):
        return RULES["__list__"](operand)  # type: ignore[no-any-return]
    # A captured list has a class of its own.
    array = leaves.as_array(list(operand) if isinstance(operand, list | tuple | range) else operand)
    if array is None:
        raise Untraceable(f"a {type(operand).__name__} is not an array")
    _note_order(array)
    return ir.constant(array)


def _note_order(array: NDArray[Any] | None) -> None:
    if array is not None and array.ndim > 1 and not array.flags.c_contiguous:
        lose_c_order()


def snapshot(array: NDArray[Any]) -> Value:
    _note_order(array)
    return ir.captured_constant(array)


def contains_tracer(operand: object) -> bool:
    if isinstance(operand, list | tuple):
        return any(map(contains_tracer, operand))
    return isinstance(operand, Tracer)


def _holds_traced_list(operand: object) -> bool:
    if isinstance(operand, list | tuple):
        return any(map(_holds_traced_list, operand))
    return isinstance(operand, Tracer) and operand._traced_kind in ITEM_KINDS


def lists_as_arrays(operand: Any) -> Any:
    """Replaces each list of run-time length by the array that NumPy would make of it."""
    if not _holds_traced_list(operand):
        return operand
    if isinstance(operand, list | tuple):
        return (list if isinstance(operand, list) else tuple)(map(lists_as_arrays, operand))
    if operand._traced_storage.value.dtype.hasobject:
        raise Untraceable("an array of NumPy's fixed-width strings")
    return wrap(value_of(operand), Kind.ARRAY)


def is_array(operand: object) -> bool:
    return (operand._traced_kind if isinstance(operand, Tracer) else kind_of(operand)) is Kind.ARRAY


def kind_of(operand: object) -> Kind:
    """If the kind depends on the row, this forks the trace."""
    if isinstance(operand, Tracer):
        if (weak_rows := operand._traced_weak_if) is None:
            return operand._traced_kind
        this_path().context.weak_type_conditions.add(weak_rows)
        return Kind.WEAK if this_path().decide(weak_rows) else Kind.SCALAR
    if isinstance(operand, bytes | str):
        return Kind.STR if isinstance(operand, str) else Kind.STRING
    if isinstance(operand, np.generic):
        return Kind.SCALAR
    return Kind.WEAK if type(operand) in (bool, int, float) else Kind.ARRAY


def family_of(operand: object) -> Family | None:
    if not isinstance(operand, Tracer):
        return Family.TIME if isinstance(operand, np.datetime64 | np.timedelta64) else None
    if operand._traced_kind in (Kind.STRING, Kind.STR):
        return Family.TEXT
    if operand._traced_kind in ITEM_KINDS:
        return Family.LIST
    if operand._traced_storage.value.dtype.kind in "mM":
        return Family.TIME
    return None if operand._traced_kind is Kind.ARRAY else Family.NUMBER


def shape_of(operand: Any) -> Shape:
    """The static shape, with None for each size that depends on the data."""
    return value_of(operand).shape if contains_tracer(operand) else np.shape(operand)


def known_length(sequence: Tracer) -> int | None:
    if sequence._traced_kind in ITEM_KINDS:
        return sequence._traced_storage.value.shape[0]
    return next(iter(shape_of(sequence)), None)


def rank_of(operand: Any) -> int:
    return len(shape_of(operand))


def dtype_of(operand: Any) -> DType:
    return operand.dtype if isinstance(operand, np.ndarray) else value_of(operand).dtype


def wrap(value: Value, kind: Kind | None = None) -> Any:
    """A new array, or at rank 0 a scalar. Constant scalars are real, so Python can use them."""
    if kind is None:
        scalar = Kind.STRING if value.dtype.hasobject else Kind.SCALAR
        kind = Kind.ARRAY if value.shape else scalar
    if kind is Kind.HELD_ARRAY:
        return opaque_view(value, HELD, backwards=True)
    if kind is Kind.HELD_LIST:
        return Tracer(Storage(value, HELD), Kind.WEAK_LIST)
    if kind in (Kind.MIXED, Kind.WIDENED):
        raise Untraceable("reading a list of run-time length whose items differ in type")
    if kind not in _ALWAYS_TRACED and (array := value.array) is not None:
        if kind is Kind.STR:
            return array.item().decode(errors="surrogateescape")
        if kind in ITEM_KINDS:
            return [wrap(ir.constant(array[at, ...]), ITEM_KINDS[kind]) for at in range(len(array))]
        return array.item() if kind is Kind.WEAK else array[()]
    return Tracer(Storage(value), kind)


def view_of(array: object, view: View) -> Any:
    """An array that shares the memory of `array`, and so sees later writes to it."""
    if not isinstance(array, Tracer) or not is_array(array):
        return wrap(view.get(value_of(array)), Kind.ARRAY)
    result = Tracer(array._traced_storage, Kind.ARRAY, (*array._traced_views, view))
    result._traced_seen = array._traced_storage.value, view.get(value_of(array))
    return result


def is_c_order(array: object) -> bool:
    """Whether NumPy is sure to lay the array out in C order."""
    if not isinstance(array, Tracer):
        return False
    return array._traced_storage.is_c_order and all(v.keeps_c_order for v in array._traced_views)


def may_run_backwards(array: object) -> bool:
    return isinstance(array, Tracer) and (
        array._traced_storage.may_run_backwards or any(v.may_reverse for v in array._traced_views)
    )


def maybe_view_of(array: object, value: Value) -> Any:
    """For results that NumPy copies or shares, depending on strides."""
    result = opaque_view(value, None, backwards=may_run_backwards(array))
    if isinstance(array, Tracer) and is_array(array):
        result._traced_storage.aliases = array._traced_storage.aliases
        result._traced_storage.aliases.append(result._traced_storage)
        if not all(view.is_writable for view in array._traced_views):
            result._traced_storage.freeze("what may be a view of a read-only array")
    return result


def opaque_view(value: Value, frozen_because: str | None, *, backwards: bool) -> Any:
    """An array that NumPy would lay out in a way that is not known."""
    storage = Storage(value, frozen_because)
    storage.is_c_order, storage.may_run_backwards = False, backwards
    return Tracer(storage, Kind.ARRAY)
