"""What depends on the CPU: the variants of the kernels that it can run, and Pillow's rounding."""

import platform

import pytest

from pipeline._runtime.core import native

#: For each variant, the limit that selects it.
VECTOR_BITS = {}
for bits in (0, 256, 512):
    native.limit_vectors(bits)
    VECTOR_BITS[native.cpu_variant()] = bits

#: Ours are the bits of Pillow on x86-64, on every CPU.
needs_unfused_pillow = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="Pillow is built with fused multiply-adds on this CPU"
)
