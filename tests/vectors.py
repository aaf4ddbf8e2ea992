"""The variants of the kernels that this CPU can run, with the limit that selects each."""

from pipeline._runtime.core import native

VECTOR_BITS = {}
for bits in (0, 256, 512):
    native.limit_vectors(bits)
    VECTOR_BITS[native.cpu_variant()] = bits
