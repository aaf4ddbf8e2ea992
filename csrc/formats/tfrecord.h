/* Reads TFRecord files: u64 length, its masked CRC, the data, its masked CRC. */
#ifndef PL_TFRECORD_H
#define PL_TFRECORD_H

#include "formats/source.h"

typedef struct {
    pl_source *source; /* NULL while closed */
    pl_buffer *block;  /* records point into it, so it is replaced and never refilled */
    size_t start, end; /* the unread part of the block */
    int64_t offset;    /* of the next record, in the uncompressed file */
    int64_t longest;   /* the longest record accepted */
} pl_record_reader;

/* Starts at `offset`, which is 0 or an earlier value of reader->offset. */
bool pl_records_open(pl_record_reader *reader, const char *path, size_t path_size, int64_t offset,
                     int64_t longest, pl_error *error);
void pl_records_close(pl_record_reader *reader);

/* 1 for a record, whose reference the caller takes; 0 at the end; -1 with the error set. */
int pl_records_next(pl_record_reader *reader, pl_item *record, pl_error *error);

#endif
