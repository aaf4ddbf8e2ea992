cdef class Finalizing:
    pass
