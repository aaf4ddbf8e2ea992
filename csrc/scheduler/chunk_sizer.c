#include "scheduler/chunk_sizer.h"

enum { MOST_ROWS = 1 << 16, MOST_BYTES = 512 << 10, MOST_BYTES_IF_LONG = 6 << 20, GROWTH = 4 };
#define HAND_OFF (10 * PL_MICROSECOND)
/* Chunks that are meant to take this long go to another process, where no cache would help. */
#define LONG_CHUNK (100 * PL_MILLISECOND)
/* A chunk has a fixed cost for each leaf, so a wide one gets at least this much for each. */
#define LEAF_TIME (3 * PL_MICROSECOND)
#define LEAF_BYTES 512.0

pl_pace pl_pace_start(int64_t target) { return (pl_pace){.target = target, .rows = 1}; }

static double blend(double average, double sample, double weight) {
    return average + (sample - average) * weight;
}

void pl_pace_record(pl_pace *pace, int64_t rows, int64_t nanoseconds, int64_t bytes, int width) {
    /* A chunk that came short is mostly overhead, so it counts for less. */
    double fullness = PL_MIN(1.0, (double)rows / (double)pace->rows);
    double weight = pace->measured ? 0.5 * fullness : 1;
    pace->row_cost = blend(pace->row_cost, (double)nanoseconds / (double)rows, weight);
    pace->row_bytes = blend(pace->row_bytes, (double)bytes / (double)rows, weight);
    pace->chunk_cost = blend(pace->chunk_cost, (double)nanoseconds, pace->measured ? 0.25 : 1);
    pace->measured = true;

    double by_time = (double)PL_MAX(pace->target, width * LEAF_TIME) / PL_MAX(pace->row_cost, 0.01);
    double most_bytes = pace->target >= LONG_CHUNK ? MOST_BYTES_IF_LONG : MOST_BYTES;
    double by_size = PL_MAX(most_bytes, width * LEAF_BYTES) / PL_MAX(pace->row_bytes, 1.0);
    int64_t limit = PL_MIN(MOST_ROWS, PL_MAX(pace->rows, GROWTH * rows));
    pace->rows = PL_MAX(1, PL_MIN((int64_t)PL_MIN(by_time, by_size), limit));
}

bool pl_pace_wants_help(const pl_pace *pace) { return pace->chunk_cost >= HAND_OFF; }
