"""The parts of complex numbers. Their arithmetic is that of any other dtype."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ...ir import Value
from ..state import Untraceable
from ..tracer import (
    Kind,
    contains_tracer,
    dtype_of,
    is_array,
    kind_of,
    opaque_view,
    rule,
    value_of,
    view_of,
    wrap,
)
from .conversions import as_array
from .loops import complex_from, complex_parts, compute, require_numbers


@dataclass(frozen=True)
class _Part:
    """`.real` or `.imag`, which are views."""

    index: int
    keeps_c_order = may_reverse = False
    keeps_axis_order = is_writable = True

    def get(self, base: Value) -> Value:
        return complex_parts(base)[self.index]

    def put(self, base: Value, part: Value) -> Value:
        parts = complex_parts(base)
        parts[self.index] = part
        return complex_from(*parts)

    def strides(self, of_base: tuple[object, ...]) -> tuple[object, ...]:
        return tuple((stride, self) for stride in of_base)


def _part(index: int, /, val: Any) -> Any:
    if kind_of(val) is Kind.WEAK:
        raise Untraceable("a part of a Python number")
    require_numbers(dtype_of(val), or_complex=True)
    array = as_array(val)
    if dtype_of(val).kind == "c":
        array = view_of(array, _Part(index))
    elif index:
        zeros = value_of(np.zeros_like(array))
        array = opaque_view(zeros, "the `.imag` of real numbers", backwards=False)
    return array if is_array(val) else wrap(value_of(array))


rule(np.real, ".real")(partial(_part, 0))
rule(np.imag, ".imag")(partial(_part, 1))


@rule("conj", "conjugate")
def _conjugate(array: Any) -> Any:
    require_numbers(dtype_of(array), or_complex=True)
    return wrap(compute(np.conjugate, value_of(array))) if dtype_of(array).kind == "c" else array


@rule(np.angle)
def _angle(z: Any, deg: bool = False) -> Any:
    z = as_array(z)
    radians = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


@rule(complex)
def _python_complex(*parts: Any) -> Any:
    """The rule also lets `complex` stand for a dtype."""
    if contains_tracer(parts):
        raise Untraceable("a Python complex from the data; write `a + np.complex128(1j) * b`")
    return complex(*parts)


rule(np.isreal)(lambda x: as_array(x).imag == 0)
rule(np.iscomplex)(lambda x: as_array(x).imag != 0)
