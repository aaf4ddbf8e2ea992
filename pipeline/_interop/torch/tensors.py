"""The stand-in for a CPU tensor, and the registry of what can be done with one."""

import operator
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import BuiltinFunctionType, FunctionType
from typing import Any, TypeVar

import numpy as np

from ..._compiler.frontend.allowlist import ABSENT, class_attribute
from ..._compiler.frontend.calls import replacement_for
from ..._compiler.frontend.errors import genuine
from ..._compiler.frontend.language.objects import Admitter
from ..._compiler.frontend.proxies import BINARY_METHODS, Proxy, ValueProxy
from ..._compiler.frontend.rules.python_builtins import python_number
from ..._compiler.frontend.state import Untraceable, assume
from ..._compiler.frontend.tracer import Kind, Tracer, apply_rule, is_array, value_of, wrap
from ..._compiler.frontend.translations import Translation, adapter, translator
from ..._runtime.core.leaves import MAX_RANK
from ..._types.spec import DType
from ..libraries import is_known
from .dtypes import is_shared, torch

F = TypeVar("F", bound=Callable[..., Any])

#: By name: a tensor's methods, its properties, and the functions in `torch`.
METHODS: dict[str, Translation] = {}
PROPERTIES: dict[str, Translation] = {}
FUNCTIONS: dict[str, Translation] = {}


def _registers(*tables: dict[str, Translation]) -> Callable[..., Callable[[F], F]]:
    def named(*names: str) -> Callable[[F], F]:
        def register(translation: F) -> F:
            for table in tables:
                table.update(dict.fromkeys(names, translation))
            return translation

        return register

    return named


method, attribute, function = map(_registers, (METHODS, PROPERTIES, FUNCTIONS))
function_and_method = _registers(FUNCTIONS, METHODS)


@cache
def _example() -> Any:
    return torch().empty(0, device="cpu")


def is_loaded() -> bool:
    """Whether a version of torch that we know has been imported."""
    return is_known("torch") and hasattr(torch(), "Tensor")


def _has_modes() -> bool:
    native = torch()._C
    is_intercepted = native._len_torch_function_stack() or native._len_torch_dispatch_stack()
    return bool(is_intercepted or torch().is_autocast_enabled("cpu"))


def _is_torchs(found: Any) -> bool:
    """False for a method that has been patched."""
    if type(found) is FunctionType:
        return bool(found.__globals__["__name__"] == "torch._tensor")
    return getattr(found, "__objclass__", None) is torch().Tensor.__base__


def _unpatched(name: str) -> Any:
    found = assume(partial(class_attribute, torch().Tensor, name))
    if found is ABSENT:
        raise genuine(AttributeError(f"'Tensor' object has no attribute '{name}'"))
    if not _is_torchs(found):
        raise Untraceable(f"`Tensor.{name}` is not known to be pure")
    return found


class TensorProxy(ValueProxy):
    """It shares the memory of its array, which may have no axes."""

    __slots__ = ()

    def __init__(self, array: Tracer) -> None:
        super().__init__(_example(), "torch.Tensor", array)

    def _traced_array(self) -> Any:
        return self._traced_holds[0]

    def _traced_attributes(self) -> dict[str, Any]:
        return {}

    def _traced_plain(self) -> "TensorProxy":
        """For the stand-ins of subclasses whose operations give plain tensors."""
        return self

    def _traced_get(self, name: str) -> Any:
        found = _unpatched(name)
        if name in PROPERTIES:
            return PROPERTIES[name](self)
        if not callable(found):
            raise Untraceable(f"`Tensor.{name}` has no native form")
        call = partial(METHODS[name], self) if name in METHODS else None
        return Proxy(found, f"Tensor.{name}", call=call, holds=(self,))

    def _traced_passed_to(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        array = array_of(self)
        if function is len:
            return apply_rule(len, array)
        if function in (np.array, np.asarray):
            return replacement_for(function)(array, *args, **kwargs)  # type: ignore[misc]
        if function is operator.index and array.dtype.kind != "f":
            return number_in(self) + 0
        if function in (int, float) or getattr(function, "__module__", None) == "math":
            return replacement_for(function)(number_in(self), *args, **kwargs)  # type: ignore[misc]
        return super()._traced_passed_to(function)

    def __bool__(self) -> bool:
        return bool(number_in(self))

    def __index__(self) -> int:
        return operator.index(self._traced_passed_to(operator.index))

    def __len__(self) -> int:
        return len(array_of(self))

    def __iter__(self) -> Iterator[Any]:
        return (METHODS["__getitem__"](self, at) for at in range(len(self)))


def _special(name: str) -> Callable[..., Any]:
    def call(tensor: TensorProxy, *args: Any) -> Any:
        if name not in METHODS:
            tensor._traced_refuse()
        _unpatched(name)
        return METHODS[name](tensor._traced_plain(), *args)

    return call


for _name in BINARY_METHODS + [
    f"__{name}__" for name in ("eq", "ne", "neg", "abs", "invert", "getitem", "setitem")
]:
    setattr(TensorProxy, _name, _special(_name))


def array_of(tensor: Any) -> Any:
    """The tracer that shares the tensor's memory."""
    if not isinstance(tensor, TensorProxy):
        raise Untraceable("something other than a tensor, where torch needs one")
    return tensor._traced_array()


def tensor_of(array: Any) -> TensorProxy:
    """It shares the memory of a traced array. A scalar gives a tensor with no axes."""
    if not isinstance(array, Tracer) or not is_array(array):
        array = wrap(value_of(array), Kind.ARRAY)
    if not is_shared(array.dtype):
        raise Untraceable(f"a tensor of {array.dtype}")
    if assume(_has_modes):
        raise Untraceable("a tensor under autocast, a default device or another of torch's modes")
    return TensorProxy(array)


def dtype_in(tensor: Any) -> DType:
    return array_of(tensor).dtype  # type: ignore[no-any-return]


@method("item")
def number_in(tensor: Any) -> Any:
    return array_of(tensor).item()


def as_number(argument: Any) -> Any:
    """A Python number, from a parameter that torch calls a scalar."""
    if isinstance(argument, TensorProxy):
        return number_in(argument)
    if isinstance(argument, Proxy) or is_array(argument) or value_of(argument).dtype.hasobject:
        raise Untraceable("something other than a number, where torch needs one")
    return python_number(argument)


def _is_plain(tensor: Any) -> bool:
    is_dense = tensor.is_cpu and tensor.layout is torch().strided and not tensor.is_nested
    has_more = tensor.requires_grad or tensor.is_neg() or vars(tensor) or tensor.ndim > MAX_RANK
    return bool(is_dense and not has_more and is_shared(tensor.dtype))


def _layout_of(tensor: Any) -> str:
    """It changes if the tensor is reshaped in place, or given other memory."""
    if not _is_plain(tensor):
        return ""
    return str((tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()))


@adapter
def _captured(sandbox: Admitter, value: Any) -> TensorProxy | None:
    if type(value).__name__ != "Tensor" or not is_loaded() or type(value) is not torch().Tensor:
        return None
    if assume(_has_modes) or not sandbox.bind("a tensor", partial(_layout_of, value)):
        return None
    array = sandbox.admit(value.numpy())
    array._traced_storage.is_c_order = value.is_contiguous()
    return TensorProxy(array)


@translator
def _find(candidate: Any) -> Translation | None:
    if type(candidate) is not BuiltinFunctionType or not is_loaded():
        return None
    name = candidate.__name__
    is_torchs = name in FUNCTIONS and getattr(torch()._C._VariableFunctions, name, 0) is candidate
    return FUNCTIONS[name] if is_torchs else None
