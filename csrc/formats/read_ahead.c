#include "formats/read_ahead.h"

#include <stdlib.h>

enum { FEWEST_RECORDS = 4, RECORDS_PER_THREAD = 4, MOST_RECORDS = 256 };
enum { SMALLEST_MEAN = 32 << 10, MOST_BYTES = 16 << 20 };
/* After a try that came to nothing. */
enum { PAUSE = 256 };

typedef struct {
    int64_t offset, size;
    bool is_done;
    pl_buffer *contents; /* NULL if it is damaged, or could not be read */
} record;

struct pl_record_queue {
    pl_job job; /* first, so that a job pointer is a queue pointer */
    const pl_sized_records *format;
    const pl_source *source;
    int file;
    int64_t start, end; /* the offsets of what is queued; only the reader touches them */
    int64_t taken;
    bool is_draining; /* the records have become small */

    pl_mutex lock; /* guards the rest */
    pl_condition finished;
    int64_t claimed, found; /* these count records, as `taken` does */
    record records[MOST_RECORDS];
};

/* Entered and left with the lock held. False if every record has been claimed. */
static bool read_one(pl_record_queue *queue) {
    if (queue->claimed == queue->found) return false;
    record *own = queue->records + queue->claimed++ % MOST_RECORDS;
    size_t size = (size_t)own->size;
    pl_unlock(&queue->lock);
    pl_buffer *contents = pl_buffer_new(size);
    bool is_good = contents && !pl_file_read_at(queue->file, contents->data, size, own->offset) &&
                   queue->format->is_intact(contents->data, size) &&
                   pl_source_is_unchanged(queue->source);
    if (!is_good) pl_release(contents);
    pl_lock(&queue->lock);
    own->contents = is_good ? contents : NULL;
    own->is_done = true;
    pl_wake_one(&queue->finished);
    return true;
}

/* Each thread that finds many records waiting asks for one more. */
static void read_all(pl_job *job) {
    pl_record_queue *queue = (pl_record_queue *)job;
    pl_lock(&queue->lock);
    if (queue->found - queue->claimed > 2 * RECORDS_PER_THREAD) pl_pool_submit(job);
    while (read_one(queue)) continue;
    pl_unlock(&queue->lock);
}

/* Only headers in the page cache count. To hop from one to the next on a disk would be slower than
   to read straight through. Returns the new value for `found`. */
static int64_t find_records(pl_record_queue *queue, pl_run *run, uint64_t longest) {
    int64_t found = queue->found, before = queue->end;
    int64_t most = PL_MIN(RECORDS_PER_THREAD * run->budget.threads, (int)MOST_RECORDS);
    int64_t room = PL_MIN((int64_t)MOST_BYTES, (run->budget.bytes - run->bytes_ahead) / 4);
    for (char header[PL_LONGEST_HEADER]; found - queue->taken < most; found++) {
        int64_t count = found - queue->taken, held = queue->end - queue->start;
        queue->is_draining |= count >= FEWEST_RECORDS && held < count * SMALLEST_MEAN;
        if (queue->is_draining || held >= room) break;
        if (!pl_file_read_cached(queue->file, header, queue->format->header_bytes, queue->end))
            break;
        uint64_t size = queue->format->size_of(header);
        if (!size || size > longest || size > (uint64_t)(room - held)) break;
        queue->records[found % MOST_RECORDS] =
            (record){.offset = queue->end, .size = (int64_t)size};
        queue->end += (int64_t)size;
    }
    pl_run_charge(run, queue->end - before);
    return found;
}

static pl_record_queue *new_queue(pl_run *run, const pl_sized_records *format, pl_source *source,
                                  int64_t offset) {
    int file = pl_source_plain_file(source);
    pl_record_queue *queue = file < 0 || run->budget.threads < 2 ? NULL : calloc(1, sizeof *queue);
    if (!queue) return NULL;
    queue->job.execute = read_all, queue->job.quota = &run->quota;
    queue->format = format, queue->source = source, queue->file = file;
    queue->start = queue->end = offset;
    pl_mutex_init(&queue->lock);
    pl_condition_init(&queue->finished);
    return queue;
}

/* It reads what no other thread has claimed, so it never depends on the pool. */
static pl_buffer *take(pl_record_queue *queue, pl_run *run, uint64_t longest) {
    int64_t found = find_records(queue, run, longest), count = found - queue->taken;
    if (!count || (!queue->taken && (count < FEWEST_RECORDS || queue->is_draining))) return NULL;
    record *first = queue->records + queue->taken++ % MOST_RECORDS;
    pl_lock(&queue->lock);
    queue->found = found;
    if (found - queue->claimed >= RECORDS_PER_THREAD) pl_pool_submit(&queue->job);
    while (!first->is_done)
        if (!read_one(queue)) pl_wait(&queue->finished, &queue->lock);
    pl_unlock(&queue->lock);
    queue->start += first->size;
    pl_run_charge(run, -first->size);
    return first->contents;
}

pl_buffer *pl_read_ahead_take(pl_read_ahead *ahead, const pl_sized_records *format,
                              pl_source *source, int64_t offset, uint64_t longest) {
    if (!ahead->run || ahead->pause-- > 0) return NULL;
    if (!ahead->queue) ahead->queue = new_queue(ahead->run, format, source, offset);
    pl_buffer *contents = ahead->queue ? take(ahead->queue, ahead->run, longest) : NULL;
    ahead->pause = contents ? 0 : PAUSE;
    if (!contents) pl_read_ahead_clear(ahead);
    return contents;
}

void pl_read_ahead_clear(pl_read_ahead *ahead) {
    pl_record_queue *queue = ahead->queue;
    if (!queue) return;
    pl_pool_join(&queue->job);
    for (int64_t number = queue->taken; number < queue->claimed; number++)
        pl_release(queue->records[number % MOST_RECORDS].contents);
    pl_run_charge(ahead->run, queue->start - queue->end);
    pl_condition_destroy(&queue->finished);
    pl_mutex_destroy(&queue->lock);
    free(queue);
    ahead->queue = NULL;
}
