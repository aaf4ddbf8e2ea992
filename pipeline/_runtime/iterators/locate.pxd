cdef enum:
    # The int64 columns of a chunk of places.
    SEGMENT = 0  # its address. The chunk or the iterator keeps it alive.
    ROW = 1
