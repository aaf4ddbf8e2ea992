/* Finds where a file's records start, and reads one by its offset. */
#ifndef PL_RANDOM_ACCESS_H
#define PL_RANDOM_ACCESS_H

#include "formats/file_version.h"
#include "formats/reader.h"

/* Reads on until it has the ends of `capacity` records, and sets `count`. `is_blank` marks those
   that hold only white space. Returns PL_RECORD if there may be more. */
int pl_find_record_ends(pl_reader *reader, pl_item *items, int64_t *ends, uint8_t *is_blank,
                        int64_t capacity, int64_t *count, pl_error *error);

/* Returns these bytes of a local file that must still have `version`, or NULL. It opens the file
   unless `file` is a descriptor. */
pl_buffer *pl_read_range(const char *path, int file, pl_file_version version, int64_t start,
                         int64_t size, pl_error *error);

/* Sets `items` from the one record that is in `block`, which came from `offset` in its file. */
bool pl_parse_record(const pl_framing *framing, char newline, pl_buffer *block, size_t size,
                     int64_t offset, pl_item *items, pl_error *error);

#endif
