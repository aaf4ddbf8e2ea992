#include "scheduler/chunk_sizer.h"

enum { MOST_ROWS = 1 << 16, MOST_BYTES = 512 << 10, MOST_BYTES_IF_LONG = 6 << 20, GROWTH = 4 };
#define THREAD_WAKE_TIME (10 * PL_MICROSECOND)
/* Another thread saves nothing on a chunk that is quicker, if it must cross between caches. */
#define CACHE_MOVE_TIME (250 * PL_MICROSECOND)
enum { SMALLEST_BULK_ROW = 4096, BULK_RATE = 3 }; /* the rate is in bytes a nanosecond */
/* Chunks that are meant to take this long go to another process, where no cache would help. */
#define LONG_CHUNK (100 * PL_MILLISECOND)
/* A chunk has a fixed cost for each leaf, so a wide one gets at least this much for each. */
#define LEAF_TIME (3 * PL_MICROSECOND)
#define LEAF_BYTES 512.0

pl_chunk_sizer pl_chunk_sizer_start(int64_t target) {
    return (pl_chunk_sizer){.target = target, .rows = 1};
}

static double blend(double average, double sample, double weight) {
    return average + (sample - average) * weight;
}

void pl_chunk_sizer_record(pl_chunk_sizer *sizer, int64_t rows, int64_t nanoseconds, int64_t bytes,
                           int columns) {
    /* A short chunk is mostly overhead, so it gets less weight. */
    double fullness = PL_MIN(1.0, (double)rows / (double)sizer->rows);
    double weight = sizer->measured ? 0.5 * fullness : 1;
    sizer->row_cost = blend(sizer->row_cost, (double)nanoseconds / (double)rows, weight);
    sizer->row_bytes = blend(sizer->row_bytes, (double)bytes / (double)rows, weight);
    sizer->chunk_cost = blend(sizer->chunk_cost, (double)nanoseconds, sizer->measured ? 0.25 : 1);
    sizer->measured = true;

    double by_time =
        (double)PL_MAX(sizer->target, columns * LEAF_TIME) / PL_MAX(sizer->row_cost, 0.01);
    double most_bytes = sizer->target >= LONG_CHUNK ? MOST_BYTES_IF_LONG : MOST_BYTES;
    double by_size = PL_MAX(most_bytes, columns * LEAF_BYTES) / PL_MAX(sizer->row_bytes, 1.0);
    int64_t limit = PL_MIN(MOST_ROWS, PL_MAX(sizer->rows, GROWTH * rows));
    sizer->rows = PL_MAX(1, PL_MIN((int64_t)PL_MIN(by_time, by_size), limit));
}

bool pl_chunk_sizer_is_bound_by_memory(const pl_chunk_sizer *sizer) {
    return sizer->row_bytes >= SMALLEST_BULK_ROW && sizer->row_bytes > BULK_RATE * sizer->row_cost;
}

bool pl_chunk_sizer_wants_threads(const pl_chunk_sizer *sizer, bool stays_in_cache) {
    return sizer->chunk_cost >= (stays_in_cache ? CACHE_MOVE_TIME : THREAD_WAKE_TIME);
}
