"""The C library's process-wide switches and counters."""

from libc.stdint cimport uintptr_t

from . cimport c
from .run cimport release_orphans


def set_pool_width(int width):
    c.pl_pool_set_width(width)
    c.pl_buffer_expect_threads(width)


def add_cores(cores):
    """The library's threads that start from now on run on these, whoever starts them."""
    for core in cores:
        c.pl_threads_add_core(core)


def use_vectors(bint wanted):
    c.pl_cpu_use_vectors(wanted)


def cpu_variant():
    return c.pl_cpu_variant().decode()


cdef object _name(const char *name):
    return name.decode() if name else None


def codec_libraries():
    return {"jpeg": _name(c.pl_jpeg_library()), "png": _name(c.pl_png_library())}


def take_idle_pinned(size_t keep):
    """An address and a size to unpin and `unmap`, or None if no more than `keep` bytes are idle."""
    cdef c.pl_buffer *buffer = c.pl_buffer_take_idle_pinned(keep)
    return (<uintptr_t>buffer, buffer.mapped) if buffer else None


def unmap(uintptr_t address, size_t size):
    c.pl_pages_unmap(<void *>address, size)


def live_buffers():
    release_orphans()
    return c.pl_buffer_live()
