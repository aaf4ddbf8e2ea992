"""Calls of Python functions that are known to be pure, which a kernel makes for each row."""

import inspect
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...._base.weak import WeakValues
from ...._runtime.core import leaves
from ...._runtime.core.row_callback import Placeholder, RowCallback
from ... import ir
from ...ir import Op, TensorType, Value
from .. import allowlist
from ..emit import emit
from ..state import Untraceable, lose_c_order, tracing_path
from ..tracer import Kind, Tracer, kind_of, opaque_view, value_of, wrap
from . import samples, weak

_PYTHON_NUMBERS = {"b": bool, "i": int, "f": float}
_DTYPE_CLASSES = (bool, int, float, complex, *(np.dtype(code).type for code in "?bBhHiIlLqQefdFD"))


def _map(convert: Callable[[Any], Any], value: Any) -> Any:
    """Converts the leaves of nested tuples, lists and dicts."""
    if type(value) is dict:
        return {key: _map(convert, item) for key, item in value.items()}
    if type(value) is list:
        return [_map(convert, item) for item in value]
    if type(value) is tuple or allowlist.is_plain_namedtuple(type(value)):
        return tuple.__new__(type(value), [_map(convert, item) for item in value])
    return convert(value)


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _map(found.append, value)
    return found


def _result_types(*operands: Value, callback: RowCallback) -> list[TensorType]:
    results = filter(None, _leaves(callback.result))
    return [TensorType(result.dtype, result.shape) for result in results]


_PYTHON_CALL = Op("python_call", _result_types, ("callback",))
#: A function that is traced again, for another path, finds its calls here and so shares nodes.
_callbacks: WeakValues[RowCallback] = WeakValues()


def _described(leaf: Any) -> Any:
    if type(leaf) is Placeholder:
        return leaf.kind, leaf.dtype, leaf.shape
    return (leaf.dtype, leaf.tobytes()) if isinstance(leaf, np.generic) else leaf


class _Call:
    """A function and its arguments, in which a placeholder stands for each traced value."""

    def __init__(self, function: Callable[..., Any], name: str, args: Any, kwargs: Any) -> None:
        self.function, self.name = function, name
        self.values: list[Value] = []
        self._operands: list[Placeholder] = []
        self.args, self.kwargs = _map(self._placeholder, (args, kwargs))
        #: The operands that depend on the data.
        self.varying = [each for each in self._operands if self.values[each.index].memory is None]

    def _placeholder(self, argument: Any) -> Any:
        if allowlist.is_constant(argument) or any(argument is kind for kind in _DTYPE_CLASSES):
            return argument
        if type(argument) not in (Tracer, np.ndarray):
            raise Untraceable(f"passing a {type(argument).__name__} to `{self.name}`")
        kind, value = kind_of(argument), value_of(argument)
        if kind is Kind.WEAK:
            real: type = _PYTHON_NUMBERS[value.dtype.kind]
        elif value.dtype.hasobject and kind is not Kind.STRING:
            raise Untraceable(f"passing an array of strings, or a `str`, to `{self.name}`")
        else:
            real = {Kind.ARRAY: np.ndarray, Kind.STRING: bytes}.get(kind, value.dtype.type)
        self._operands.append(Placeholder(len(self.values), real, value.dtype, value.shape))
        self.values.append(value)
        return self._operands[-1]

    def key(self) -> Hashable:
        constants = tuple(value if value.memory is not None else None for value in self.values)
        return self.function, repr(_map(_described, (self.args, self.kwargs))), constants

    def run(self, sample: Sequence[Any]) -> Any:
        """Calls the function, with `sample` for the operands that vary."""
        given = {operand.index: value for operand, value in zip(self.varying, sample)}

        def real(leaf: Any) -> Any:
            if type(leaf) is not Placeholder:
                return leaf
            if (array := self.values[leaf.index].memory) is None:
                return given[leaf.index]
            array = array.view()
            array.flags.writeable = False
            return array

        args, kwargs = _map(real, (self.args, self.kwargs))
        with tracing_path(None):
            return self.function(*args, **kwargs)


def _as_array(result: Any, name: str) -> Any:
    is_number = type(result) in (np.ndarray, bool, int, float) or isinstance(result, np.generic)
    if not is_number or (array := np.asarray(result)).dtype.kind not in "biufcmM":
        raise Untraceable(f"`{name}` gives a {type(result).__name__} that is not numbers")
    if not array.flags.writeable or not array.dtype.isnative or array.ndim > leaves.MAX_RANK:
        raise Untraceable(f"`{name}` may give a view of its argument; pass it what it will copy")
    return array


def _check_results(result: Any, name: str) -> list[Any]:
    arrays = [_as_array(leaf, name) for leaf in _leaves(result) if leaf is not None]
    for number, array in enumerate(arrays):
        if any(np.may_share_memory(array, other) for other in arrays[:number]):
            raise Untraceable(f"the results of `{name}` may share memory")
    return arrays


class _Outcome(NamedTuple):
    """What a function gave for one sample."""

    result: Any
    arrays: list[Any]

    def signature(self) -> str:
        types = [(array.dtype, array.ndim) for array in self.arrays]
        return repr((_map(type, self.result), types))


def _outcomes(call: _Call, trials: Iterable[list[Any]], errors: list[str]) -> Iterable[_Outcome]:
    for sample in trials:
        try:
            with warnings.catch_warnings(action="ignore"):  # each row gives its own
                result = call.run(sample)
        except Exception as error:
            errors.append(f"{type(error).__name__}: {' '.join(str(error).split()):.200}")
        else:
            yield _Outcome(result, _check_results(result, call.name))


def _infer(call: _Call, sizes_vary: bool) -> Any:
    """The template of the result. A size is fixed if every sample that shows it agrees."""
    errors: list[str] = []
    needs_several, found = samples.may_change_sizes(call.varying), []
    for outcome in _outcomes(call, samples.usual_samples(call.varying), errors):
        found.append(outcome)
        if sizes_vary or not needs_several:
            break
    found = found or list(_outcomes(call, [samples.matching_sample(call.varying)], errors))
    if not found:
        raise Untraceable(f"`{call.name}` failed on a sample of its arguments, with {errors[0]}")
    usual = Counter(outcome.signature() for outcome in found).most_common(1)[0][0]
    found = [outcome for outcome in found if outcome.signature() == usual]
    is_sure = not sizes_vary and len(found) > needs_several
    columns = enumerate(zip(*(outcome.arrays for outcome in found)))

    def placeholder(leaf: Any) -> Placeholder | None:
        if leaf is None:
            return None
        index, arrays = next(columns)
        by_axis = zip(*(array.shape for array in arrays))
        shape = tuple(s[0] if is_sure and len(set(s)) == 1 else None for s in by_axis)
        return Placeholder(index, type(leaf), arrays[0].dtype, shape, _order_of(arrays))

    return _map(placeholder, found[0].result)


def _order_of(arrays: Sequence[Any]) -> int:
    if any(min(array.strides, default=0) < 0 for array in arrays):
        return -1
    return all(array.flags.c_contiguous for array in arrays)


def _tracer(value: Value, kind: type, order: int) -> Any:
    if kind in _PYTHON_NUMBERS.values():
        return wrap(weak.as_int(value) if kind is int else value, Kind.WEAK)
    if kind is not np.ndarray:
        return wrap(value, Kind.SCALAR)
    if order > 0:
        return wrap(value, Kind.ARRAY)
    lose_c_order()
    return opaque_view(value, None, backwards=order < 0)


def _constant(leaf: Any) -> Any:
    if type(leaf) is not np.ndarray:
        return leaf
    return _tracer(ir.constant(leaf.copy()), np.ndarray, _order_of([leaf]))


def pure_call(
    function: Callable[..., Any],
    name: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    *,
    sizes_vary: bool = False,
    result: TensorType | None = None,
) -> Any:
    """The traced result of a function that is pure, safe on threads, and writes to no argument.

    The arguments hold tracers and constants, and no proxies. `sizes_vary` says that the size of a
    result may depend on the values in an array. Samples give the types of the results, unless it is
    known to give one array of the type `result`. A row that gives other types is left to Python.
    """
    call = _Call(function, name, tuple(args), dict(kwargs))
    if not call.varying:
        for value in call.values:
            value.note_read()
        _check_results(constants := call.run(()), name)
        return _map(_constant, constants)
    if (callback := _callbacks.get(key := call.key())) is None:
        template = result and Placeholder(0, np.ndarray, result.dtype, result.shape)
        callback = RowCallback(
            function, call.args, call.kwargs, template or _infer(call, sizes_vary)
        )
        if not any(_leaves(callback.result)):
            raise Untraceable(f"`{name}` gives no result")
        callback = _callbacks.setdefault(key, callback)
    values = emit(_PYTHON_CALL, *call.values, callback=callback)
    return _map(lambda r: r and _tracer(values[r.index], r.kind, r.order), callback.result)


def refuse_writes(function: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Refuses the arguments by which NumPy and SciPy are told to write to an array."""
    try:
        given = {**kwargs, **inspect.signature(function).bind(*args, **kwargs).arguments}
    except ValueError:  # it has no signature
        given = dict(kwargs)
    for parameter, value in given.items():
        if parameter in ("out", "output", "output1", "output2", "distances"):
            writes = any(type(leaf) in (Tracer, np.ndarray) for leaf in _leaves(value))
        elif parameter.startswith("overwrite") or parameter == "inplace":
            writes = bool(value)
        else:
            writes = parameter == "copy" and not value
        if writes:
            raise Untraceable(f"`{name}` with `{parameter}=`; leave it out, and use the result")
