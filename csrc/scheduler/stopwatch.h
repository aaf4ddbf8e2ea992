/* Times a chunk, and tells its computing from its waiting. */
#ifndef PL_STOPWATCH_H
#define PL_STOPWATCH_H

#include "scheduler/monitor.h"

typedef enum {
    PL_WALL_ONLY, /* it is taken to compute throughout, which spares some system calls */
    PL_NATIVE,    /* only a thread that blocked has waited; one that lost its core has not */
    PL_PYTHON,
} pl_timing;

typedef struct {
    pl_timing timing;
    int64_t began, cpu, blocks, paused;
} pl_stopwatch;

pl_stopwatch pl_stopwatch_start(pl_timing timing);
pl_effort pl_stopwatch_read(const pl_stopwatch *stopwatch, int64_t rows);

/* How much of its time some native work waits, from a sample of its chunks. */
typedef struct {
    double share;
    unsigned chunks;
} pl_idleness;

static inline bool pl_mostly_waits(const pl_idleness *idleness) { return idleness->share > 0.5; }
/* How to time the next chunk. */
pl_timing pl_idleness_timing(pl_idleness *idleness);
void pl_idleness_record(pl_idleness *idleness, pl_timing timing, pl_effort effort);

/* pl_wait_for, for a wait on another stage. Native work is not held to have waited in it, and a
   profile charges it to nobody. */
void pl_await_stage(pl_condition *condition, pl_mutex *mutex, int64_t nanoseconds);

#endif
