/* A file read from start to end, inflated on the way if its content is gzip or zlib. */
#ifndef PL_SOURCE_H
#define PL_SOURCE_H

#include "data/error.h"
#include "formats/compression.h"

typedef struct pl_source pl_source;

/* Callbacks that read in place of a file, as for a download. */
typedef struct {
    void *self;
    /* These are as pl_source_read and pl_source_skip. Without `skip`, the bytes are read. */
    int64_t (*read)(void *self, void *into, size_t size, pl_error *error);
    bool (*skip)(void *self, int64_t bytes, pl_error *error);
} pl_read_callbacks;

/* Returns NULL and sets the error on failure. The error is PL_UNSUPPORTED for a URL, for other
   compression, and for a pipe, whose start Python could not read again. */
pl_source *pl_source_open(const char *path, size_t path_size, pl_contents contents,
                          pl_error *error);
pl_source *pl_source_of_callbacks(pl_read_callbacks callbacks, pl_error *error);
void pl_source_close(pl_source *source);

/* Returns less than `size` only at the end. Returns -1 and sets the error on failure, but only
   after the bytes before the failure have been returned. */
int64_t pl_source_read(pl_source *source, void *into, size_t size, pl_error *error);
bool pl_source_skip(pl_source *source, int64_t bytes, pl_error *error);
/* How many bytes are left, or -1 if that is not known. */
int64_t pl_source_remaining(const pl_source *source);
bool pl_source_is_compressed(const pl_source *source);
/* Whether both were opened on one file, at one version. Another thread may be reading either. */
bool pl_source_is_same_file(const pl_source *a, const pl_source *b);
/* The descriptor of a local, uncompressed file, to read at an offset; or else -1. */
int pl_source_plain_file(const pl_source *source);
/* Call it after reading from that descriptor. */
bool pl_source_is_unchanged(const pl_source *source);

#endif
