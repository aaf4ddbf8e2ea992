/* Times a chunk, and separates CPU time from waiting. */
#ifndef PL_STOPWATCH_H
#define PL_STOPWATCH_H

#include "scheduler/monitor.h"

typedef enum {
    PL_WALL_ONLY, /* all time counts as CPU time, which saves system calls */
    PL_NATIVE,    /* blocking counts as waiting; being preempted does not */
    PL_PYTHON,
} pl_timing;

typedef struct {
    pl_timing timing;
    int64_t began, cpu, blocks, paused;
} pl_stopwatch;

pl_stopwatch pl_stopwatch_start(pl_timing timing);
pl_work_sample pl_stopwatch_read(const pl_stopwatch *stopwatch, int64_t rows);

/* The fraction of its time that some native work waits, from a sample of its chunks. */
typedef struct {
    double share;
    unsigned chunks;
} pl_wait_ratio;

static inline bool pl_mostly_waits(const pl_wait_ratio *ratio) { return ratio->share > 0.5; }
/* Chooses how to time the next chunk. */
pl_timing pl_wait_ratio_timing(pl_wait_ratio *ratio);
void pl_wait_ratio_record(pl_wait_ratio *ratio, pl_timing timing, pl_work_sample sample);

/* Like pl_wait_for, for a wait on another stage. The time counts neither as I/O wait for the tuner
   nor towards any stage in a profile. */
void pl_await_stage(pl_condition *condition, pl_mutex *mutex, int64_t nanoseconds);

#endif
