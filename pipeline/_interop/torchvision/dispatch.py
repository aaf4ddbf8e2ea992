"""How transforms find their inputs' sizes and kernels."""

from functools import partial
from typing import Any

from ..._compiler.frontend.arguments import checked
from ..._compiler.frontend.language.classes import ClassProxy
from ..._compiler.frontend.language.reflection import type_of
from ..._compiler.frontend.proxies import FunctionProxy, is_local_function
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import Tracer
from ..libraries import Original, translates
from ..pillow.images import ImageProxy
from ..torch.tensors import TensorProxy

_V2 = "torchvision.transforms.v2"


@translates("torchvision.utils", "_log_api_usage_once")
def _log_usage(original: Original, obj: Any) -> None:
    pass


def _registered(find: Any, functional: Any, kind: type, passes: bool) -> Any:
    """None where torchvision makes a new function, to pass the input through."""
    kernel = find(functional, kind, allow_passthrough=passes)
    return None if is_local_function(kernel) and kernel.__globals__ is find.__globals__ else kernel


@translates(f"{_V2}.functional._utils", "_get_kernel")
def _kernel(
    original: Original, functional: Any, input_type: Any, *, allow_passthrough: bool = False
) -> Any:
    if type(functional) is not FunctionProxy or type(input_type) is not ClassProxy:
        raise Untraceable("looking up a kernel for something other than a function and a class")
    reals = original.function, functional._traced_real, input_type._traced_real
    kernel = original.sandbox.assume(partial(_registered, *reals, allow_passthrough))
    return original.sandbox.admit(kernel) if kernel else _pass_through


def _pass_through(given: Any, /, *args: Any, **kwargs: Any) -> Any:
    return given


def _common(measure: Any, inputs: list[Any]) -> tuple[Any, ...]:
    """The original puts the sizes in a set. Rows in which they differ are left to it."""
    first, *others = (tuple(measure(each)) for each in inputs)
    for other in others:
        first = tuple(checked(a, a == b, "the sizes differ") for a, b in zip(first, other))
    return first


def _is_measured(given: Any) -> bool:
    if isinstance(given, ImageProxy | TensorProxy):
        return True
    if (kind := type_of(given)).__module__.startswith(("PIL.", "torch")):
        raise Untraceable(f"transforming a `{kind.__name__}` from outside the function")
    return False


@translates(f"{_V2}._utils", "query_size")
def _query_size(original: Original, flat_inputs: Any) -> tuple[Any, ...]:
    return _common(original.read_global("get_size"), list(filter(_is_measured, flat_inputs)))


@translates(f"{_V2}._utils", "query_chw")
def _query_dimensions(original: Original, flat_inputs: Any) -> tuple[Any, ...]:
    images = (each for each in flat_inputs if _is_measured(each))
    annotations = ("BoundingBoxes", "KeyPoints", "Mask")
    images = (each for each in images if type(each._traced_real).__name__ not in annotations)
    return _common(original.read_global("get_dimensions"), list(images))


@translates(f"{_V2}._transform", "Transform._needs_transform_list")
def _choose_inputs(original: Original, transform: Any, flat_inputs: Any) -> Any:
    chosen = original(transform, flat_inputs)
    if not any(chosen) and all(isinstance(each, Tracer) for each in flat_inputs):
        raise Untraceable(f"`{transform._traced_name}` leaves a NumPy array as it is")
    return chosen
