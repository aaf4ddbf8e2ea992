"""The C library's process-wide switches and counters."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport uintptr_t

from . cimport c
from .run cimport run_pending_decrefs


def set_pool_size(int width):
    c.pl_pool_set_size(width)
    c.pl_buffer_expect_threads(width)


def add_cores(cores):
    """Adds `cores` to the affinity of the library's threads that start from now on."""
    for core in cores:
        c.pl_threads_add_core(core)


def limit_vectors(int bits):
    c.pl_cpu_limit_vectors(bits)


def cpu_variant():
    return c.pl_cpu_variant().decode()


cdef object _name(const char *name):
    return name.decode() if name else None


def codec_libraries():
    return {"jpeg": _name(c.pl_jpeg_library()), "png": _name(c.pl_png_library()),
            "webp": _name(c.pl_webp_library())}


def take_idle_pinned(size_t keep):
    """Returns an address and size to unpin and `unmap`, or None if at most `keep` are idle."""
    cdef c.pl_buffer *buffer = c.pl_buffer_take_idle_pinned(keep)
    return (<uintptr_t>buffer, buffer.mapped) if buffer else None


def unmap(uintptr_t address, size_t size):
    c.pl_pages_unmap(<void *>address, size)


def unmap_idle():
    c.pl_buffer_unmap_idle()


def live_buffers():
    run_pending_decrefs()
    return c.pl_buffer_live()


def have_same_items(list first not None, list second not None):
    """Compares by identity, and touches no item."""
    cdef Py_ssize_t i
    with cython.critical_section(first, second):
        if len(first) != len(second):
            return False
        for i in range(len(first)):
            if PyList_GET_ITEM(first, i) != PyList_GET_ITEM(second, i):
                return False
    return True
