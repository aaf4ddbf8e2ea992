#include "formats/read_ahead.h"

#include "scheduler/parallel_for.h"

enum { FEWEST_RECORDS = 4, RECORDS_PER_THREAD = 4, SMALLEST_MEAN = 32 << 10, MOST_BYTES = 8 << 20 };
/* After a try that came to nothing. */
enum { PAUSE = 256 };

typedef struct {
    const pl_sized_records *format;
    int file;
    pl_buffer **records;
    int64_t bounds[PL_MOST_AHEAD + 1];
} batch;

/* Only headers in the page cache count. To hop from one to the next on a disk would be slower than
   to read straight through. */
static int find_records(batch *b, int most, int64_t most_bytes, uint64_t longest) {
    char header[PL_LONGEST_HEADER];
    int count = 0;
    for (; count < most; count++) {
        int64_t start = b->bounds[count];
        if (!pl_file_read_cached(b->file, header, b->format->header_bytes, start)) break;
        uint64_t size = b->format->size_of(header);
        if (!size || size > longest || size > (uint64_t)(most_bytes - (start - *b->bounds))) break;
        b->bounds[count + 1] = start + (int64_t)size;
    }
    return count;
}

static void read_record(void *argument, int number) {
    batch *b = argument;
    size_t size = (size_t)(b->bounds[number + 1] - b->bounds[number]);
    pl_buffer *record = pl_buffer_new(size);
    bool is_good = record && !pl_file_read_at(b->file, record->data, size, b->bounds[number]) &&
                   b->format->is_intact(record->data, size);
    b->records[number] = is_good ? record : (pl_release(record), NULL);
}

static void fill(pl_read_ahead *ahead, const pl_sized_records *format, pl_source *source,
                 int64_t offset, uint64_t longest) {
    pl_run *run = ahead->run;
    batch b = {format, pl_source_plain_file(source), ahead->records, {offset}};
    int most = PL_MIN(RECORDS_PER_THREAD * run->budget.threads, (int)PL_MOST_AHEAD);
    int64_t room = PL_MIN((int64_t)MOST_BYTES, (run->budget.bytes - run->bytes_ahead) / 4);
    int count = b.file < 0 || run->budget.threads < 2 || room <= 0
                    ? 0
                    : find_records(&b, most, room, longest);
    if (count < FEWEST_RECORDS || b.bounds[count] - offset < count * SMALLEST_MEAN) return;
    pl_parallel_for(&run->quota, count, read_record, &b);
    bool is_good = pl_source_is_unchanged(source);
    for (int i = 0; i < count; i++) {
        if ((is_good = is_good && ahead->records[i])) ahead->count++;
        else pl_release(ahead->records[i]);
    }
    pl_run_charge(run, b.bounds[ahead->count] - offset);
}

pl_buffer *pl_read_ahead_take(pl_read_ahead *ahead, const pl_sized_records *format,
                              pl_source *source, int64_t offset, uint64_t longest) {
    if (ahead->next == ahead->count) {
        if (!ahead->run || ahead->pause-- > 0) return NULL;
        ahead->next = ahead->count = 0;
        fill(ahead, format, source, offset, longest);
        ahead->pause = ahead->count ? 0 : PAUSE;
        if (!ahead->count) return NULL;
    }
    pl_buffer *record = ahead->records[ahead->next++];
    pl_run_charge(ahead->run, -(int64_t)record->size);
    return record;
}

void pl_read_ahead_clear(pl_read_ahead *ahead) {
    for (; ahead->next < ahead->count; ahead->next++) {
        pl_run_charge(ahead->run, -(int64_t)ahead->records[ahead->next]->size);
        pl_release(ahead->records[ahead->next]);
    }
}
