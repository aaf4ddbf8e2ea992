"""Making tensors, and converting them."""

from functools import partial, reduce
from typing import Any

import numpy as np

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.calls import replacement_for
from ..._compiler.frontend.proxies import Proxy
from ..._compiler.frontend.rules.conversions import converted, in_c_order
from ..._compiler.frontend.rules.integers import as_count
from ..._compiler.frontend.rules.loops import INT64
from ..._compiler.frontend.rules.memory import is_sure_to_be_contiguous
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import (
    Family,
    Kind,
    Tracer,
    dtype_of,
    family_of,
    is_array,
    kind_of,
    may_run_backwards,
    value_of,
    wrap,
)
from ..._compiler.frontend.translations import Translation, translator
from ..._types.spec import DType
from .dtypes import default_float, is_shared, numpy_dtype, promote, torch, torch_dtype
from .sizes import SizeProxy, sizes_from
from .tensors import (
    METHODS,
    TensorProxy,
    array_of,
    as_number,
    attribute,
    dtype_in,
    function,
    function_and_method,
    is_loaded,
    method,
    number_in,
    tensor_of,
)

_CASTS = {
    **{"bool": "bool", "byte": "uint8", "char": "int8", "short": "int16", "int": "int32"},
    **{"long": "int64", "half": "float16", "float": "float32", "double": "float64"},
}


def numpy_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls NumPy as traced code does, so that it takes traced sizes and gives a tracer."""
    return replacement_for(function)(*args, **kwargs)  # type: ignore[misc]


def check_options(
    device: Any = None, requires_grad: Any = False, pin_memory: Any = False, layout: Any = None
) -> None:
    is_cpu = device is None or (type(device) in (str, torch().device) and str(device) == "cpu")
    if not is_cpu or requires_grad or pin_memory or layout not in (None, torch().strided):
        raise Untraceable("a tensor that is not a plain one on the CPU")


def dtype_or(dtype: Any, default: DType) -> DType:
    return default if dtype is None else numpy_dtype(dtype)


def _leaves(data: Any) -> list[Any]:
    is_sequence = isinstance(data, list | tuple | range | SizeProxy)
    return [leaf for item in data for leaf in _leaves(item)] if is_sequence else [data]


def _inferred(leaf: Any) -> DType:
    if isinstance(leaf, TensorProxy):
        return dtype_in(leaf)
    if isinstance(leaf, Proxy) or not is_shared(dtype := dtype_of(leaf)):
        raise Untraceable("a tensor of something other than numbers")
    is_list = family_of(leaf) is Family.LIST
    if is_list and kind_of(leaf) not in (Kind.WEAK_LIST, Kind.NESTED_LIST, Kind.SCALAR_LIST):
        raise Untraceable(f"a tensor of a {kind_of(leaf).value}")
    is_python = kind_of(leaf) in (Kind.WEAK, Kind.WEAK_LIST, Kind.NESTED_LIST)
    return default_float() if is_python and dtype.kind == "f" else dtype


def _plain(data: Any) -> Any:
    if isinstance(data, list | tuple | range | SizeProxy):
        return list(map(_plain, data))
    return number_in(data) if isinstance(data, TensorProxy) else data


@function("tensor")
def new_tensor(data: Any, *, dtype: Any = None, **options: Any) -> TensorProxy:
    check_options(**options)
    if isinstance(data, TensorProxy):
        raise Untraceable("`torch.tensor` of a tensor, which warns; use `.clone()`")
    if isinstance(data, Tracer) and is_array(data):
        return _clone(as_tensor(data, dtype))
    found = list(map(_inferred, _leaves(data))) or [default_float()]
    wanted = dtype_or(dtype, reduce(promote, found))
    for leaf in _leaves(data) if dtype is None and wanted != default_float() else ():
        if family_of(leaf) is Family.LIST:  # an empty one gives floats
            array = wrap(value_of(leaf), Kind.ARRAY)
            return tensor_of(checked(_new(data, wanted), array.size > 0, "it is empty"))
    return tensor_of(_new(data, wanted))


def _new(data: Any, dtype: DType) -> Any:
    return in_c_order(converted(_plain(data), dtype))


@function("from_numpy")
def from_numpy(array: Any, /) -> TensorProxy:
    if not isinstance(array, Tracer) or not is_array(array) or may_run_backwards(array):
        raise Untraceable("`torch.from_numpy` of what may not be an array with positive strides")
    return tensor_of(array)


@function("as_tensor")
def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> TensorProxy:
    if isinstance(data, Tracer) and is_array(data):
        data = from_numpy(data)
    if isinstance(data, TensorProxy):
        return _to(data, dtype=dtype, device=device)
    return new_tensor(data, dtype=dtype, device=device)


@method("numpy")
def _numpy(tensor: Any, *, force: bool = False) -> Any:
    return array_of(tensor)[...]


@method("requires_grad_")
def _without_gradient(tensor: Any, requires_grad: Any = True) -> Any:
    check_options(requires_grad=requires_grad)
    return tensor


method("tolist")(lambda tensor: array_of(tensor).tolist())
method("cpu")(lambda tensor: tensor)
function_and_method("detach")(lambda tensor: tensor_of(array_of(tensor)))
attribute("data")(METHODS["detach"])
attribute("dtype")(lambda tensor: torch_dtype(dtype_in(tensor)))
attribute("device")(lambda tensor: torch().device("cpu"))
attribute("layout")(lambda tensor: torch().strided)
attribute(
    "is_cuda", "is_meta", "is_mps", "is_nested", "is_quantized", "is_sparse", "requires_grad"
)(lambda tensor: False)
attribute("is_cpu")(lambda tensor: True)
function_and_method("is_floating_point")(lambda tensor: dtype_in(tensor).kind == "f")
function_and_method("is_complex")(lambda tensor: dtype_in(tensor).kind == "c")


@function_and_method("clone")
def _clone(tensor: Any) -> TensorProxy:
    return tensor_of(array_of(tensor).copy(order="K"))


def cast_to(tensor: Any, dtype: DType) -> TensorProxy:
    array = array_of(tensor)
    return tensor if array.dtype == dtype else tensor_of(array.astype(dtype))


@method("to")
def _to(
    tensor: Any,
    *given: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> TensorProxy:
    if memory_format not in (None, torch().preserve_format) and not (
        memory_format == torch().contiguous_format and is_sure_to_be_contiguous(array_of(tensor))
    ):
        raise Untraceable("a `memory_format` that may move values; call `.contiguous()` first")
    for each in given:
        if isinstance(each, TensorProxy):
            dtype = each.dtype
        elif type(each) in (str, torch().device):
            device = each
        else:
            dtype = each
    check_options(device)
    result = cast_to(tensor, dtype_or(dtype, dtype_in(tensor)))
    return _clone(result) if copy and result is tensor else result


@method("type")
def _type(tensor: Any, dtype: Any) -> TensorProxy:
    return cast_to(tensor, _legacy_dtype(getattr(dtype, "_traced_real", 0)) or numpy_dtype(dtype))


method("type_as")(lambda tensor, other: cast_to(tensor, dtype_in(other)))
for _name, _dtype in _CASTS.items():
    method(_name)(partial(cast_to, dtype=np.dtype(_dtype)))


def shape_from(sizes: tuple[Any, ...], size: Any = None) -> tuple[Any, ...]:
    if (size is None) != bool(sizes):
        raise TypeError("a size must be given, once")
    return tuple(wrap(as_count(each), Kind.WEAK) for each in sizes_from(sizes or (size,)))


@function("full")
def full(size: Any, fill_value: Any, *, dtype: Any = None, **options: Any) -> TensorProxy:
    value = array_of(new_tensor(as_number(fill_value), dtype=dtype, **options))
    return tensor_of(numpy_call(np.full, shape_from((size,)), value, value.dtype))


def _filled(value: float, /, *sizes: Any, size: Any = None, **options: Any) -> TensorProxy:
    return full(shape_from(sizes, size), value, **options)


@function("full_like")
def _full_like(tensor: Any, fill_value: Any, *, dtype: Any = None, **options: Any) -> TensorProxy:
    result = full(tensor.shape, fill_value, dtype=dtype or tensor.dtype, **options)
    array_of(result)._traced_storage.is_c_order = array_of(tensor).ndim < 2  # it keeps the strides
    return result


def _new_filled(value: float, tensor: Any, /, *sizes: Any, dtype: Any = None, **rest: Any) -> Any:
    return _filled(value, *sizes, dtype=dtype or tensor.dtype, **rest)


for _name, _value in {"zeros": 0.0, "ones": 1.0, "empty": 0.0}.items():
    function(_name)(partial(_filled, _value))
    function(f"{_name}_like")(partial(_full_like, fill_value=_value))
    method(f"new_{_name}")(partial(_new_filled, _value))


@method("new_full")
def _new_full(tensor: Any, size: Any, fill_value: Any, *, dtype: Any = None, **options: Any) -> Any:
    return full(size, fill_value, dtype=dtype or tensor.dtype, **options)


@method("new_tensor")
def _new_like(tensor: Any, data: Any, *, dtype: Any = None, **options: Any) -> TensorProxy:
    return new_tensor(data, dtype=dtype or tensor.dtype, **options)


@function("arange")
def _arange(*bounds: Any, dtype: Any = None, **options: Any) -> TensorProxy:
    check_options(**options)
    given = list(map(as_number, bounds))
    start, stop, step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
    if any(dtype_of(bound).kind != "i" for bound in given):
        return _computed_once("arange", *given, dtype=dtype)
    stop = checked(stop, (stop - start) * step >= 0, "the step has the wrong sign")
    return tensor_of(numpy_call(np.arange, start, stop, step).astype(dtype_or(dtype, INT64)))


def _computed_once(name: str, /, *args: Any, **kwargs: Any) -> TensorProxy:
    """By torch itself, for constants."""
    check_options(kwargs.pop("device", None))
    if any(isinstance(each, Tracer | Proxy) for each in (*args, *kwargs.values())):
        raise Untraceable(f"`torch.{name}` of values of the data")
    default_float()  # on which the result depends
    return tensor_of(getattr(torch(), name)(*args, **kwargs).numpy())


@function("linspace")
def _linspace(start: Any, end: Any, steps: Any, **options: Any) -> TensorProxy:
    if not any(isinstance(each, Tracer | Proxy) for each in (start, end, steps)):
        return _computed_once("linspace", start, end, steps, **options)
    low, high = (array_of(full((), bound, dtype=torch().float32)) for bound in (start, end))
    if dtype_in(full((), 0.0, **options)) != low.dtype:
        raise Untraceable("`torch.linspace` of values of the data, other than in float32")
    steps = checked(steps, steps > 1, "too few steps")
    step = ((high - low) / (steps - 1)).astype(np.float64)
    # torch counts each half from its own end, and rounds once.
    at = numpy_call(np.arange, steps)
    values = np.where(at < steps // 2, low + step * at, high - step * (steps - 1 - at))
    return tensor_of(values.astype(low.dtype))


for _name in ("eye", "hann_window", "hamming_window"):
    function(_name)(partial(_computed_once, _name))


def _legacy_dtype(kind: Any) -> DType | None:
    """For `torch.LongTensor` and its like."""
    names = (name for name in _CASTS if kind is getattr(torch(), f"{name.title()}Tensor"))
    return next((np.dtype(_CASTS[name]) for name in names), None)


def _construct(dtype: DType | None, data: Any, /) -> TensorProxy:
    is_sequence = isinstance(data, list | tuple) or family_of(data) is Family.LIST
    if not is_sequence:  # an integer is a size, and an array's memory may be shared
        data = array_of(from_numpy(data))
        if not data.ndim:
            raise Untraceable("a legacy constructor, given an array with no axes")
        if data.dtype == (dtype or default_float()):
            return tensor_of(data)
    return new_tensor(data, dtype=torch_dtype(dtype or default_float()))


@translator
def _find(candidate: Any) -> Translation | None:
    if not is_loaded():
        return None
    if candidate is torch()._C.get_default_dtype:
        return lambda: torch_dtype(default_float())
    if candidate is torch().Size:
        return lambda sizes=(), /: SizeProxy(shape_from((tuple(sizes),)))
    is_class = isinstance(candidate, type)
    if is_class and (candidate is torch().Tensor or _legacy_dtype(candidate)):
        return partial(_construct, _legacy_dtype(candidate))
    return None
