"""The C library's process-wide switches and counters."""

from . cimport c
from .run cimport release_orphans


def set_pool_width(int width):
    c.pl_pool_set_width(width)
    c.pl_buffer_expect_threads(width)


def use_vectors(bint wanted):
    c.pl_cpu_use_vectors(wanted)


def cpu_variant():
    return c.pl_cpu_variant().decode()


cdef object _name(const char *name):
    return name.decode() if name else None


def codec_libraries():
    return {"jpeg": _name(c.pl_jpeg_library()), "png": _name(c.pl_png_library())}


def live_buffers():
    release_orphans()
    return c.pl_buffer_live()
