from .c cimport pl_chunk, pl_tag
from .writer cimport Writer


# Like `Writer.add`, but shares the large arrays that are in pooled memory. Returns the new row, or
# NULL. The caller drops the element, and then calls `unshare`.
cdef pl_chunk *add_shared(Writer writer, object element, pl_tag tag) except? NULL
# Copies the arrays of that row which Python can still reach.
cdef void unshare(Writer writer, pl_chunk *row) noexcept
