"""tf.data's wrappers for Python code. A mapped function needs neither: they declare a result."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from .._base import checks
from .._compiler.frontend.state import Untraceable, current_path, traceable
from .._runtime.core.structure import flatten
from .._runtime.core.writer import normalize_element
from .._types.signature import conform
from .._types.spec import Spec, TensorSpec


def _declared(types: Any) -> Spec:
    structure, found = flatten(tuple(types) if isinstance(types, list) else types)
    specs = (leaf if isinstance(leaf, TensorSpec) else TensorSpec(None, leaf) for leaf in found)
    return Spec(structure, tuple(specs))


@traceable
def py_function(
    func: Callable[..., Any] | None = None,
    inp: Iterable[Any] | None = None,
    Tout: Any = None,
    name: str | None = None,
) -> Any:
    """Calls `func(*inp)` as Python, and gives the result the structure and dtypes of `Tout`.

    `Tout` is a dtype or a TensorSpec, or a tuple or list of them, which may be empty. Without
    `inp` it returns a function, and without `func` too, a decorator.

    >>> digits = pipeline.py_function(lambda x: len(str(x)), Tout=np.int32)
    >>> print(*Dataset.range(9, 12).map(digits))
    1 2 2
    """
    if current_path() is not None:
        raise Untraceable("`py_function` asks for Python")
    if func is None:
        return lambda function: py_function(function, None, Tout)
    function, spec = checks.function("func", func), _declared(Tout)
    if inp is None:
        return wraps(function)(lambda *args: py_function(function, args, Tout))
    result = function(*normalize_element(tuple(inp)))
    if not spec.leaves:
        return [] if isinstance(Tout, list) else Tout
    if isinstance(Tout, list | tuple) and len(Tout) == 1 and not isinstance(result, list | tuple):
        result = (result,)
    conformed = normalize_element(conform(spec, result))
    return list(conformed) if isinstance(Tout, list) else conformed


@traceable
def numpy_function(
    func: Callable[..., Any] | None = None,
    inp: Iterable[Any] | None = None,
    Tout: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """The same as `py_function`, since every value here is already NumPy's.

    >>> digits = pipeline.numpy_function(lambda x: len(str(x)), Tout=np.int32)
    >>> print(*Dataset.range(9, 12).map(digits))
    1 2 2
    """
    return py_function(func, inp, Tout)
