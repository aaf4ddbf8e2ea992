"""The registry of stand-ins, which do what SciPy's Python wrappers do, while tracing.

On small arrays a wrapper costs more than its compiled kernel, and holds the GIL. A stand-in names
the parameters that it takes, and refuses unusual arguments, which go to SciPy's own function.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._compiler.frontend.rules.loops import FLOAT16, FLOAT64, cast, require
from ..._compiler.frontend.rules.pure_calls import Output, fill_by_call, is_traced_array
from ..._compiler.frontend.rules.samples import leaves_of
from ..._compiler.frontend.rules.views import contiguous
from ..._compiler.frontend.rules.writes import may_share_memory, overwrite
from ..._compiler.frontend.state import Untraceable
from ..._compiler.frontend.tracer import Kind, Tracer, kind_of, shape_of, value_of, wrap
from ..._types.spec import DType

#: The kernels are private, so only these releases are trusted to keep their parameters.
_RELEASES = ("1.15.", "1.16.", "1.17.")
_MODES = {"nearest": 0, "wrap": 1, "reflect": 2, "grid-mirror": 2, "mirror": 3, "constant": 4}
_GRID_MODES = {"grid-wrap": 5, "grid-constant": 6}
_STAND_INS: dict[str, Callable[..., Any]] = {}


def stands_for(*names: str) -> Callable[[Any], Any]:
    """The first parameter is the data. `output`, if there is one, is given as a dtype."""

    def register(function: Any) -> Any:
        _STAND_INS.update({f"scipy.{name}": function for name in names})
        return function

    return register


def only_if(is_usual: object) -> None:
    if not is_usual:
        raise Untraceable("unusual arguments")


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (type(value) is type(default) and value == default)


def call_kernel(function: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Raises Untraceable unless a stand-in takes this call of SciPy's function."""
    only_if(name in _STAND_INS and sys.modules["scipy"].__version__.startswith(_RELEASES))
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    taken, given = inspect.signature(_STAND_INS[name]).parameters, bound.arguments
    for parameter in given.keys() - taken.keys():
        only_if(_is_default(given.pop(parameter), bound.signature.parameters[parameter].default))
    data, output = given[next(iter(taken))], given.get("output")
    only_if(is_traced_array(data) and data.ndim and data.dtype != FLOAT16)
    tracers = [leaf for leaf in leaves_of(given) if isinstance(leaf, Tracer)]
    only_if(data.dtype.kind in "iufc" and any(value_of(x).memory is None for x in tracers))
    if "output" in given:
        only_if(data.dtype.kind != "c" and sum(may_share_memory(output, x) for x in tracers) <= 1)
        wanted = output.dtype if isinstance(output, Tracer) else output
        given["output"] = data.dtype if output is None else np.dtype(wanted)
        only_if(given["output"].kind in "iuf" and given["output"] != FLOAT16)
    result = _STAND_INS[name](**given)
    if not isinstance(output, Tracer):
        return result
    overwrite(output, value_of(result))
    return output


def ndimage_kernel(name: str, dtype: DType, shape: Any, *args: Any) -> Any:
    """Runs one of `ndimage`'s C functions, whose result is the argument `TARGET`."""
    function = getattr(sys.modules["scipy.ndimage._nd_image"], name)
    output = Output(dtype, shape, is_returned=False)
    return fill_by_call(function, f"scipy.ndimage.{name}", args, {}, output)


def checked(operand: Any, condition: Any) -> Any:
    """`operand`, but the rows in which `condition` is false are left to Python."""
    if not isinstance(condition, Tracer):
        only_if(condition)
        return operand
    return wrap(require(value_of(operand), value_of(condition)), kind_of(operand))


def doubles(operand: Any) -> Any:
    value = value_of(operand)
    only_if(value.dtype.kind in "biuf")
    return wrap(contiguous(cast(value, FLOAT64)), Kind.ARRAY)


def for_each_axis(setting: Any, count: int) -> list[Any]:
    is_one = not isinstance(setting, list | tuple) and not shape_of(setting)
    only_if(is_one or isinstance(setting, list | tuple) or shape_of(setting) == (count,))
    settings = [setting] * count if is_one else list(setting)
    only_if(len(settings) == count)
    return settings


def is_int(value: Any) -> bool:
    """Whether it is a constant integer."""
    return type(value) is int or isinstance(value, np.integer)


def axis_of(array: Any, axis: Any) -> int:
    only_if(is_int(axis) and -array.ndim <= axis < array.ndim)
    return int(axis % array.ndim)


def mode_code(mode: Any, *, interpolates: bool = False) -> int:
    modes = _MODES | _GRID_MODES if interpolates else _MODES
    only_if(type(mode) is str and mode in modes)
    return modes[mode]
