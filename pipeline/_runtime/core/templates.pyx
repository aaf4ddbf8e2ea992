"""Expands the replacement of a pattern's `sub` for one match."""

cimport cython


@cython.final
cdef class Template:
    """Joins its parts, each of which is text or the number of a group."""

    cdef tuple parts
    cdef object empty

    def __init__(self, tuple parts not None, empty):
        self.parts, self.empty = parts, empty

    def __call__(self, match):
        return self.empty.join(
            [match[part] or self.empty if type(part) is int else part for part in self.parts]
        )
