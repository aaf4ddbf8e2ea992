cimport cython


@cython.final
cdef class Structure:
    cdef readonly object container  # None for a leaf; else NoneType, tuple, dict or a subclass
    cdef readonly tuple keys        # of a mapping, or None
    cdef readonly tuple children
    cdef readonly int width         # how many leaves
    cdef Py_hash_t _hash

    # Appends the value's leaves, and returns whether the value has this structure.
    cdef bint collect(self, object value, list leaves) except -1
    cdef object assemble(self, list leaves, Py_ssize_t first)


# Interned, so that chunks compare layouts by address. Whoever holds chunks keeps them alive.
@cython.final
cdef class Layout:
    cdef readonly Structure structure
    cdef readonly tuple dtypes
    cdef readonly bytes kinds  # a pl_kind for each leaf
    cdef object __weakref__


cpdef tuple flatten(object value)
cpdef Layout intern_layout(Structure structure, tuple dtypes, bytes kinds)
