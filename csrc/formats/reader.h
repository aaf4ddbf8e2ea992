/* Cuts a file into records, which point into the blocks that it was read in. */
#ifndef PL_READER_H
#define PL_READER_H

#include "formats/read_ahead.h"

/* The results of `next`. The last two set the error; after PL_BROKEN, reading cannot continue. */
enum { PL_RECORD = 1, PL_END = 0, PL_BROKEN = -1, PL_BAD_RECORD = -2 };

typedef struct pl_reader pl_reader;

/* A file format and its settings. */
typedef struct {
    pl_contents contents;
    /* Inspects the start of the file, even if reading resumes later in it. May be NULL. */
    bool (*begin)(pl_reader *reader, pl_error *error);
    /* Sets `width` items, whose references the caller takes. */
    int (*next)(pl_reader *reader, pl_item *items, pl_error *error);
    int width;
    int64_t longest; /* the longest record accepted */

    int64_t record_bytes, header_bytes, footer_bytes;
    /* For tar: each column's suffix, and its default, whose data is NULL if it has none. */
    const pl_item *suffixes, *defaults;
    bool refuses_others; /* a member with any other suffix is an error */
} pl_framing;

struct pl_reader {
    pl_source *source; /* NULL while closed, or if the block is all that there is */
    const pl_framing *framing;
    pl_buffer *block;  /* records point into it, so it is replaced and never refilled */
    size_t start, end; /* the unread part of the block */
    int64_t offset;    /* of the next record, in the uncompressed file */
    char newline;
    bool has_large_records;
    pl_read_ahead ahead; /* for a framing that can use it, once the caller has set its run */
};

/* Takes over `source`, which is NULL if it failed to open. Starts at `offset`, which is 0 or an
   earlier value of reader->offset. */
bool pl_reader_open(pl_reader *reader, pl_source *source, const pl_framing *framing, int64_t offset,
                    pl_error *error);
void pl_reader_close(pl_reader *reader);

/* The rest is for framings. */

int64_t pl_reader_refill(pl_reader *reader, size_t size, pl_error *error);
/* Tries to have `size` unread bytes in the block. Returns how many there are, or -1. */
static inline int64_t pl_reader_gather(pl_reader *reader, size_t size, pl_error *error) {
    size_t held = reader->end - reader->start;
    return held >= size ? (int64_t)held : pl_reader_refill(reader, size, error);
}
/* Call these two only after pl_reader_gather. */
static inline const char *pl_unread(const pl_reader *reader) {
    return reader->block->data + reader->start;
}
static inline void pl_reader_consume(pl_reader *reader, size_t size) {
    reader->start += size;
    reader->offset += (int64_t)size;
}
bool pl_reader_skip(pl_reader *reader, int64_t bytes, pl_error *error);

/* These return PL_BROKEN. */
int pl_reader_damaged(const pl_reader *reader, pl_error *error, const char *problem);
int pl_reader_too_long(const pl_reader *reader, pl_error *error, uint64_t size);

#endif
