"""Converts Python values to a declared spec."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._runtime.core import leaves
from .._runtime.core.structure import Structure, flatten
from .spec import Spec, TensorSpec, shape_fits


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        return f"a {value.dtype} array of shape {value.shape}"
    return f"{value!r:.80}"


def _collect(structure: Structure, value: Any, path: str, found: list[tuple[str, Any]]) -> None:
    if structure.container is None:
        found.append((path, value))
        return
    steps: Any = range(len(structure.children)) if structure.keys is None else structure.keys
    if structure.container is type(None):
        wanted, fits = "None", value is None
    elif structure.keys is not None:
        wanted = f"a dict with keys {list(steps)}"
        fits = isinstance(value, Mapping) and value.keys() == set(steps)
    else:
        wanted = f"a tuple of {len(steps)}"
        fits = isinstance(value, tuple | list) and len(value) == len(steps)
    if not fits:
        raise TypeError(f"{path} should be {wanted}, but is {_brief(value)}")
    for step, child in zip(steps, structure.children):
        _collect(child, value[step], f"{path}[{step!r}]", found)


def _converted(value: Any, dtype: np.dtype[Any]) -> Any:
    if dtype.hasobject:
        array = leaves.as_array(list(value) if isinstance(value, tuple) else value)
        if array is not None and not array.size:
            return array.astype(object)
        return array if array is not None and array.dtype.hasobject else None
    try:
        if np.asarray(value).dtype.kind in "OSUT":
            return None
        return np.asarray(value, dtype)
    except (ValueError, TypeError, OverflowError):
        return None


def _leaf(spec: TensorSpec, value: Any, path: str) -> Any:
    array = _converted(value, spec.dtype)
    if array is None:
        wanted = "strings" if spec.dtype.hasobject else spec.dtype
        raise TypeError(f"{path} should be {wanted}, but is {_brief(value)}")
    if not shape_fits(array.shape, spec.shape):
        raise ValueError(f"{path} should have shape {spec.shape}, but has {array.shape}")
    return array


def conform(spec: Spec, element: Any) -> Any:
    found: list[tuple[str, Any]] = []
    _collect(spec.structure, element, "element", found)
    return spec.structure.pack(
        _leaf(leaf, value, path) for leaf, (path, value) in zip(spec.leaves, found)
    )


def declared_spec(signature: Any, dtypes: Any, shapes: Any) -> Spec | None:
    """Builds a spec from `output_signature`, or the older `output_types` and `output_shapes`."""
    if signature is not None:
        if dtypes is not None or shapes is not None:
            raise TypeError("give output_signature, or output_types and output_shapes, not both")
        return Spec.from_signature(tuple(signature) if isinstance(signature, list) else signature)
    if dtypes is None:
        if shapes is not None:
            raise TypeError("output_shapes needs output_types")
        return None
    structure, found = flatten(tuple(dtypes) if isinstance(dtypes, list) else dtypes)
    paired: list[tuple[str, Any]] = [("", None)] * len(found) if shapes is None else []
    if shapes is not None:
        _collect(structure, shapes, "output_shapes", paired)
    return Spec(structure, tuple(TensorSpec(s, d) for (_, s), d in zip(paired, found)))
