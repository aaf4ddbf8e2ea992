/* A file read from start to end, inflated on the way if its content is gzip or zlib. */
#ifndef PL_SOURCE_H
#define PL_SOURCE_H

#include "core/error.h"

enum { PL_SNIFF_BYTES = 16 };

typedef struct pl_source pl_source;

/* `is_plain` sees the first bytes, and can rule out a chance likeness to a compressed file.
   NULL, with the error set, on failure. */
pl_source *pl_source_open(const char *path, size_t path_size,
                          bool (*is_plain)(const uint8_t *start, size_t size), pl_error *error);
void pl_source_close(pl_source *source);

/* Less than `size` only at the end. -1, with the error set, on failure; but what could be read
   before a failure is returned first. */
int64_t pl_source_read(pl_source *source, void *into, size_t size, pl_error *error);
bool pl_source_skip(pl_source *source, int64_t bytes, pl_error *error);
/* How many bytes are left, or -1 if that is not known. */
int64_t pl_source_remaining(const pl_source *source);

#endif
