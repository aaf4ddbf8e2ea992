/* Reads a file's next large records on the pool, while earlier ones are taken. One thread could
   copy and check them for only about 25 cores that decode photos. */
#ifndef PL_READ_AHEAD_H
#define PL_READ_AHEAD_H

#include "formats/source.h"
#include "scheduler/run.h"

enum { PL_LONGEST_HEADER = 16 };

/* A format in which each record's header gives its size. */
typedef struct {
    size_t header_bytes;
    /* The size of the whole record, or 0 if the header is damaged. */
    uint64_t (*size_of)(const char *header);
    bool (*is_intact)(const char *record, size_t size);
} pl_sized_records;

typedef struct pl_record_queue pl_record_queue;

/* It starts zeroed, and does nothing until it has a `run`. */
typedef struct {
    pl_run *run;
    int pause; /* records to leave to the caller before the next try */
    pl_record_queue *queue;
} pl_read_ahead;

/* Returns the whole record at `offset`, which follows the last one, if it has at most `longest`
   bytes. NULL leaves it to the caller, who then also reports whatever is wrong with it. */
pl_buffer *pl_read_ahead_take(pl_read_ahead *ahead, const pl_sized_records *format,
                              pl_source *source, int64_t offset, uint64_t longest);
/* Call it before closing the source. */
void pl_read_ahead_clear(pl_read_ahead *ahead);

#endif
