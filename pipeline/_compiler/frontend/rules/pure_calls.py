"""Calls of Python functions that are known to be pure, which a kernel makes for each row.

Such a function is safe on threads, and writes to no argument but the one that is named as its
target. Its arguments hold tracers and constants, and no proxies.
"""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._base.weak import WeakValues
from ...._runtime.core.leaves import STRING
from ...._runtime.core.row_callback import TARGET, Placeholder, RowCallback
from ...._types.spec import DType
from ... import ir
from ...ir import Effect, Op, TensorType, Value
from ...ir.ops import FILL_REGION, filled_type
from .. import allowlist
from ..emit import emit
from ..state import Untraceable, lose_c_order, this_path, tracing_path
from ..tracer import (
    ITEM_KINDS,
    LIST_KINDS,
    Kind,
    Tracer,
    contains_tracer,
    is_array,
    kind_of,
    opaque_view,
    value_of,
    wrap,
)
from . import weak
from .conversions import in_c_order
from .fallbacks import evaluated, leave_unless
from .integers import as_count
from .samples import Outcome, Sizes, infer, leaves_of, map_leaves
from .writes import may_share_memory, write

PYTHON_NUMBERS = {"b": bool, "i": int, "f": float}
_TEXT = {Kind.STRING: bytes, Kind.STR: str}
_DTYPE_CLASSES = (bool, int, float, complex, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD"))
#: As the `result` of `pure_call`: samples will show it.
_INFERRED: Any = object()


def _new_types(*operands: Value, callback: RowCallback) -> list[TensorType]:
    results = (leaf for leaf in leaves_of(callback.result) if type(leaf) is Placeholder)
    return [TensorType(result.dtype, result.shape) for result in results]


def _updated_types(target: Value, *operands: Value, callback: RowCallback) -> list[TensorType]:
    return [target.type, *_new_types(callback=callback)]


_CALL = Op("python_call", _new_types, ("callback",))
_READ = Op("python_read", _new_types, ("callback",), Effect.READS_FILES)
_UPDATE = Op("python_update", _updated_types, ("callback",), updates_input=True)
_FILL = Op("python_fill", filled_type, ("callback", "rank"))
#: A function that is traced again, for another path, finds its calls here and so shares nodes.
_callbacks: WeakValues[RowCallback] = WeakValues()


def _described(leaf: Any) -> Any:
    if type(leaf) is Placeholder:
        return leaf.kind, leaf.dtype, leaf.shape
    return (leaf.dtype, leaf.tobytes()) if isinstance(leaf, np.generic) else leaf


def placeholder_for(operand: Any, index: int, name: str, order: int = 1) -> Placeholder:
    """For a number, a text or an array that goes to the function `name`, or comes from it."""
    kind, value = kind_of(operand), value_of(operand)
    if kind in ITEM_KINDS or (value.dtype.hasobject and kind not in _TEXT):
        what = "an array of strings" if kind is Kind.ARRAY else f"a traced {kind.value}"
        raise Untraceable(f"passing {what} to `{name}`")
    if kind is Kind.WEAK:
        real: type = PYTHON_NUMBERS[value.dtype.kind]
    else:
        real = {Kind.ARRAY: np.ndarray, **_TEXT}.get(kind, value.dtype.type)
    return Placeholder(index, real, value.dtype, value.shape, order)


class _Call:
    """A function and its arguments, in which a placeholder stands for each traced value."""

    def __init__(
        self, function: Callable[..., Any], name: str, args: Any, kwargs: Any, target: Any = None
    ) -> None:
        self.function, self.name, self._target = function, name, target
        self.values: list[Value] = []
        self.operands: list[Placeholder] = []
        if target is not None:
            self.add(target)
        self.args, self.kwargs = map_leaves(self._placeholder, (tuple(args), dict(kwargs)))
        self.varying = [each for each in self.operands if self.values[each.index].memory is None]

    def _placeholder(self, argument: Any) -> Any:
        if allowlist.is_constant(argument) or any(argument is x for x in (TARGET, *_DTYPE_CLASSES)):
            return argument
        if type(argument) not in (Tracer, np.ndarray):
            raise Untraceable(f"passing a {type(argument).__name__} to `{self.name}`")
        if not may_share_memory(argument, self._target):
            return self.add(argument)
        own, other = argument, self._target
        if (own._traced_storage, own._traced_views) != (other._traced_storage, other._traced_views):
            raise Untraceable(f"`{self.name}` may write over what it reads; pass it a `.copy()`")
        return TARGET

    def add(self, argument: Any) -> Placeholder:
        self.operands.append(placeholder_for(argument, len(self.values), self.name))
        self.values.append(value_of(argument))
        return self.operands[-1]

    def run(self, sample: Sequence[Any]) -> Outcome:
        """Calls the function, with `sample` for the operands that vary."""
        given = {operand.index: value for operand, value in zip(self.varying, sample)}
        reals = [given.get(index, value.memory) for index, value in enumerate(self.values)]
        target = None if self._target is None else np.array(reals[0], order="C")

        def real(leaf: Any) -> Any:
            if type(leaf) is not Placeholder:
                return target if leaf is TARGET else leaf
            if type(argument := reals[leaf.index]) is np.ndarray:
                argument = argument.view()
                argument.flags.writeable = False
            return argument

        args, kwargs = map_leaves(real, (self.args, self.kwargs))
        with tracing_path(None):
            result = self.function(*args, **kwargs)
        return Outcome(self.name, result, target)

    def callback(self, result: Callable[[], Any], target_dtype: DType | None) -> RowCallback:
        constants = tuple(value if value.memory is not None else None for value in self.values)
        target = self.operands[:1] if self._target is not None else target_dtype
        described = repr(map_leaves(_described, (self.args, self.kwargs, target)))
        key: Hashable = self.function, described, constants
        if (found := _callbacks.get(key)) is not None:
            return found
        made = RowCallback(self.function, self.name, self.args, self.kwargs, result(), target_dtype)
        return _callbacks.setdefault(key, made)


def _tracer(value: Value, result: Placeholder) -> Any:
    if result.kind in PYTHON_NUMBERS.values():
        return wrap(weak.as_int(value) if result.kind is int else value, Kind.WEAK)
    if result.dtype.hasobject:
        kind = Kind.STR if str in (result.kind, result.item) else Kind.STRING
        return wrap(value, LIST_KINDS[kind] if result.kind is list else kind)
    if result.kind is not np.ndarray:
        return wrap(value, Kind.SCALAR)
    if result.order > 0:
        return wrap(value, Kind.ARRAY)
    lose_c_order()
    return opaque_view(value, None, backwards=result.order < 0)


def array_result(dtype: DType, shape: Sequence[int | None]) -> Placeholder:
    """The `result` of a function that gives one array."""
    return Placeholder(0, np.ndarray, dtype, tuple(shape))


def text_result(like: Any, *, is_list: bool = False) -> Placeholder:
    """The `result` of a function that gives text of the same type as `like`, or a list of that."""
    kind = _TEXT[kind_of(like)]
    if is_list:
        return Placeholder(0, list, STRING, (None,), item=kind)
    return Placeholder(0, kind, STRING, ())


def quick_call(function: Callable[..., Any], name: str, args: Any, kwargs: Any, result: Any) -> Any:
    """For a function so quick that Python's own loop calls it on each item faster than we do."""
    if this_path().is_for_each_item:
        raise Untraceable(
            f"`{name}` in a loop of run-time length; call it outside the loop, as on the whole text"
        )
    return pure_call(function, name, args, kwargs, result=result)


def always_called(result: Any) -> Any:
    """For a result whose type is a guess, which `is None` or `.shape` would take as certain.

    Each row then makes the call, and so checks the guess, even if nothing reads the values.
    """
    for leaf in leaves_of(result):
        if isinstance(leaf, Tracer) and (value := value_of(leaf)).memory is None:
            leave_unless(evaluated(value))
    return result


def pure_call(
    function: Callable[..., Any],
    name: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    sizes: Sizes = Sizes.BOUNDED,
    *,
    target: Any = None,
    result: Any = _INFERRED,
    is_probe: bool = False,
) -> Any:
    """The traced result of a call, which may write to the argument `target`.

    Samples give the types of the results, unless `result` is their template. A row that gives other
    types is left to Python. With `is_probe`, a call whose result is not used is left out.
    """
    call = _Call(function, name, args, kwargs, target)
    if call.varying:
        callback = call.callback(
            lambda: infer(call.run, name, call.varying, sizes) if result is _INFERRED else result,
            None if target is None else call.values[0].dtype,
        )
        template = callback.result
        if target is None and not any(leaves_of(template)):
            raise Untraceable(f"`{name}` gives no result")
        values = emit(_CALL if target is None else _UPDATE, *call.values, callback=callback)
    else:
        for value in call.values:
            value.note_read()
        outcome = call.run(())
        template, arrays = outcome.template(), [outcome.target] * (target is not None)
        values = [ir.constant(array.copy()) for array in (*arrays, *outcome.arrays)]
    if target is not None:
        write(target, values[0])
    if call.varying and result is _INFERRED and not is_probe:
        leave_unless(evaluated(values[0]))
    return map_leaves(
        lambda leaf: target if leaf is TARGET else leaf and _tracer(values[leaf.index], leaf),
        template,
    )


def reading_call(
    function: Callable[..., Any], name: str, args: Sequence[Any], result: Placeholder
) -> Any:
    """For a function that reads a file, and gives one array. It is called even on constants."""
    call = _Call(function, name, args, {})
    (value,) = emit(_READ, *call.values, callback=call.callback(lambda: result, None))
    return always_called(in_c_order(value))


class Output(NamedTuple):
    """An array for a function to fill. The sizes may be traced."""

    dtype: DType
    shape: Sequence[Any]
    #: Whether the function returns this array, and not None.
    is_returned: bool


def fill_by_call(
    function: Callable[..., Any],
    name: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    output: Output,
) -> Any:
    """A new array in C order. The function is given it in place of `TARGET`, and sets all of it.

    That saves a copy, and needs no samples.
    """
    call, sizes = _Call(function, name, args, kwargs), list(map(as_count, output.shape))
    callback = call.callback(lambda: TARGET if output.is_returned else None, output.dtype)
    (value,) = emit(_FILL, *call.values, *sizes, callback=callback, rank=len(sizes))
    return in_c_order(value)


def fill_region_by_call(
    function: Callable[..., Any], name: str, args: Sequence[Any], dtype: DType, shape: Sequence[Any]
) -> Any:
    """A new array, of which `function(*args, into, *corner)` sets the box that starts at `corner`.

    Traced, it is asked only for the part that a slice or a crop keeps.
    """
    if not contains_tracer(args):
        with tracing_path(None):
            function(*args, into := np.empty(shape, dtype), *[0] * len(shape))
        return into
    call, sizes = _Call(function, name, (*args, TARGET), {}), list(map(as_count, shape))
    call.args += tuple(call.add(0) for _ in shape)
    callback = call.callback(lambda: None, dtype)
    (value,) = emit(FILL_REGION, *call.values, *sizes, callback=callback, rank=len(sizes))
    return in_c_order(value)


def is_traced_array(argument: object) -> bool:
    return isinstance(argument, Tracer) and is_array(argument)


def target_of(function: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The array that SciPy's `output` names, if any. Refuses its and NumPy's other writes."""
    try:
        given = {**kwargs, **inspect.signature(function).bind(*args, **kwargs).arguments}
    except ValueError:  # it has no signature
        given = dict(kwargs)
    for parameter, value in given.items():
        if parameter in ("out", "distances"):
            writes = value is not None
        elif parameter.startswith("overwrite") or parameter == "inplace":
            writes = bool(value)
        else:
            writes = parameter == "copy" and not value
        if writes:
            raise Untraceable(f"`{name}` with `{parameter}=`; leave it out, and use the result")
    return output if is_traced_array(output := given.get("output")) else None
