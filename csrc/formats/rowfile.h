/* The records of a cache or a saved dataset. docs/formats.md describes the whole file. */
#ifndef PL_ROWFILE_H
#define PL_ROWFILE_H

#include "data/builder.h"

/* Returns the size of the row's record, or -1 if the row holds a Python object. */
int64_t pl_record_size(const pl_chunk *chunk, int64_t row);
/* `into` is aligned to 8 and has that much room. False when memory runs out. */
bool pl_record_write(char *into, int64_t size, const pl_chunk *chunk, int64_t row, uint32_t layout);

/* Returns the record's layout number, or -1 if it fails its checksum. */
int64_t pl_record_check(const char *record, int64_t size);
/* Adds a checked record, whose memory `owner` holds, as a row with the layout and dtypes of
   `model`. False if it does not fit them. */
bool pl_record_read(pl_builder *builder, const char *record, int64_t size, pl_buffer *owner,
                    const pl_chunk *model, uint64_t origin);

#endif
