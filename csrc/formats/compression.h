/* Tells from a file's first bytes how it is compressed. */
#ifndef PL_COMPRESSION_H
#define PL_COMPRESSION_H

#include "base/platform.h"

enum { PL_SNIFF_BYTES = 4096 };

typedef enum { PL_PLAIN, PL_GZIP, PL_ZLIB, PL_ZSTD, PL_BZIP2, PL_XZ, PL_ZIP } pl_compression;

/* The expected contents, which determine how likely a plain file is to look compressed. */
typedef enum {
    PL_HOLDS_TFRECORDS,
    PL_HOLDS_TEXT,
    PL_HOLDS_ANY_BYTES,
    PL_NEVER_COMPRESSED
} pl_contents;

/* `size` is less than PL_SNIFF_BYTES only if that is the whole file. */
pl_compression pl_compression_of(const uint8_t *start, size_t size, pl_contents contents);

#endif
