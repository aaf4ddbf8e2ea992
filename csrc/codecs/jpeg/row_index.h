/* Remembers where each row of a JPEG's blocks starts, so that a later decode can begin at its crop.

   A file is known by its size and a 128-bit hash of all its bytes. Any thread may call these. None
   waits for another, as the index only saves time; so a fork cannot leave one stuck either. */
#ifndef PL_ROW_INDEX_H
#define PL_ROW_INDEX_H

#include "base/platform.h"

typedef struct __attribute__((packed)) {
    uint32_t position; /* in bits, in the scan without its stuffing */
    uint16_t predictions[3];
} pl_row_start;

typedef struct {
    uint64_t size, hash[2];
} pl_file_key;

typedef struct pl_row_index pl_row_index;

/* The index stores nothing until it is given a limit. NULL when memory runs out. */
pl_row_index *pl_row_index_new(void);
void pl_row_index_free(pl_row_index *index);
/* The index stops growing at `bytes`. If it is already larger, it is cleared. */
void pl_row_index_limit(pl_row_index *index, int64_t bytes);
int64_t pl_row_index_bytes(const pl_row_index *index);
/* How many decodes have found their file in it. */
int64_t pl_row_index_hits(const pl_row_index *index);

pl_file_key pl_row_index_key(const pl_row_index *index, const uint8_t *data, size_t size);
/* Copies the known row starts, from the top of the image, and returns their number. */
int64_t pl_row_index_get(pl_row_index *index, pl_file_key key, pl_row_start *starts, int64_t rows);
void pl_row_index_put(pl_row_index *index, pl_file_key key, const pl_row_start *starts,
                      int64_t known, int64_t rows);

#endif
