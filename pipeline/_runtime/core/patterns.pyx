"""Checks that Python values are of the types that a native segment was traced for."""

from types import BuiltinMethodType, MethodType

cimport cython
cimport numpy as cnp
from libc.stdint cimport int64_t

cnp.import_array()

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(object number, int *overflow)  # an int cannot fail

# A program holds a Python int only while a float could too.
cdef int64_t LARGEST_INT = (<int64_t>1 << 53) - 1
READ_ONLY, STRIDED, REVERSED = 1, 2, 4


cpdef int layout_of(cnp.ndarray array) except -1:
    """Flags for the ways in which it is not a plain array in C order."""
    cdef int axis, flags = 0 if cnp.PyArray_ISWRITEABLE(array) else READ_ONLY
    if cnp.PyArray_IS_C_CONTIGUOUS(array):
        return flags
    for axis in range(cnp.PyArray_NDIM(array)):
        if cnp.PyArray_STRIDE(array, axis) < 0:
            flags |= REVERSED
    return flags | STRIDED


cdef bint _is_held_exactly(object value, object kind) except -1:
    cdef int overflow = 0
    if type(value) is not kind:
        return False
    if kind is int:
        return (-LARGEST_INT <= PyLong_AsLongLongAndOverflow(value, &overflow) <= LARGEST_INT
                and not overflow)
    if kind is str and not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            return False
    return True


cdef class Pattern:
    # Appends the value and its parts to `nodes`, and those that the program takes to `leaves`.
    cdef bint match(self, object value, list nodes, list leaves) except -1:
        raise NotImplementedError


@cython.final
cdef class Leaf(Pattern):
    """A value that a program takes. The program itself checks the shape."""

    cdef readonly object kind  # the tracer's
    cdef readonly object type  # its exact type, or for a list that of its items
    cdef readonly cnp.dtype dtype
    cdef readonly tuple shape
    cdef readonly int layout   # of an array

    def __init__(self, kind, type, cnp.dtype dtype not None, tuple shape not None=(), int layout=0):
        self.kind, self.type, self.dtype, self.shape, self.layout = kind, type, dtype, shape, layout

    cdef bint match(self, object value, list nodes, list leaves) except -1:
        nodes.append(value)
        leaves.append(value)
        if self.type is cnp.ndarray:
            return (type(value) is cnp.ndarray and layout_of(value) == self.layout
                    and cnp.PyArray_NDIM(value) == len(self.shape)
                    and cnp.PyArray_EquivTypes((<cnp.ndarray>value).descr, self.dtype))
        if not self.shape:
            return (_is_held_exactly(value, self.type)
                    and (self.dtype.type_num not in (cnp.NPY_DATETIME, cnp.NPY_TIMEDELTA)
                         or value.dtype == self.dtype))
        if type(value) is not list or not value:
            return False
        for item in <list>value:
            if not _is_held_exactly(item, self.type):
                return False
        return True


@cython.final
cdef class Container(Pattern):
    cdef readonly object type
    cdef readonly tuple keys  # of a dict, or None
    cdef readonly tuple parts

    def __init__(self, type, tuple keys, tuple parts not None):
        self.type, self.keys = type, keys
        self.parts = tuple([<Pattern?>part for part in parts])

    cdef bint match(self, object value, list nodes, list leaves) except -1:
        nodes.append(value)
        if type(value) is not self.type:
            return False
        cdef tuple items = tuple(value if self.keys is None else value.values())
        if len(items) != len(self.parts):
            return False
        if self.keys is not None:
            for key, wanted in zip(value, self.keys):
                if type(key) is not type(wanted) or key != wanted:
                    return False
        return _match_all(self.parts, items, nodes, leaves)


@cython.final
cdef class Same(Pattern):
    """A value that is the same in every call, and so a constant of the trace."""

    cdef readonly object value

    def __init__(self, value):
        self.value = value

    cdef bint match(self, object value, list nodes, list leaves) except -1:
        nodes.append(value)
        return value is self.value or (
            type(value) is type(self.value) and type(value) in (MethodType, BuiltinMethodType)
            and value == self.value
        )


cdef bint _match_all(tuple patterns, tuple values, list nodes, list leaves) except -1:
    cdef Py_ssize_t i
    for i in range(len(patterns)):
        if not (<Pattern?>patterns[i]).match(values[i], nodes, leaves):
            return False
    return True


def match(tuple patterns not None, tuple values not None, tuple mutable not None,
          frozenset captured not None):
    """Returns every container and leaf, each before its parts, and then the leaves alone.

    None unless the values fit, and the nodes numbered `mutable` are different objects whose ids are
    not among `captured`.
    """
    cdef list nodes = [], leaves = []
    if len(values) != len(patterns) or not _match_all(patterns, values, nodes, leaves):
        return None
    if len(mutable) > 1 or (mutable and captured):
        ids = {id(nodes[number]) for number in mutable}
        if len(ids) < len(mutable) or not captured.isdisjoint(ids):
            return None
    return nodes, leaves
