/* Remembers entry points in each row of a JPEG's blocks, so that a later decode can begin at its
   crop, and read several rows at once.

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

/* The MCUs between the entry points of a row, while the index has room for that many. */
enum { PL_FINE_SPACING = 8 };

/* A file's entry points: from the start of each row of MCUs, one for each `spacing` of them. */
typedef struct {
    int64_t rows, columns;
    int64_t spacing;
    int64_t known;        /* how many are, from the top of the image */
    pl_row_start *starts; /* with room for the fine spacing */
} pl_entry_points;

static inline int64_t pl_points_in_row(int64_t columns, int64_t spacing) {
    return (columns - 1) / spacing + 1;
}

/* Sets the spacing and what is known. A spacing of 0 asks for one point in each row. */
void pl_row_index_get(pl_row_index *index, pl_file_key key, pl_entry_points *points);
void pl_row_index_put(pl_row_index *index, pl_file_key key, const pl_entry_points *points);

#endif
