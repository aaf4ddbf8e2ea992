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
    int64_t began, cpu, blocks, paused, serial, queued;
} pl_stopwatch;

pl_stopwatch pl_stopwatch_start(pl_timing timing);
pl_work_sample pl_stopwatch_read(const pl_stopwatch *stopwatch, int64_t rows);

/* What it costs to pass the GIL to a sleeping thread, and to get it back. */
#define PL_GIL_HANDOFF (30 * PL_MICROSECOND)

/* Records work that only one thread in the process can do at a time, and the wait for its turn. */
void pl_note_serial_work(int64_t nanoseconds, int64_t waited);
/* The share of a sample's time that was such work, if it had not waited. Each turn counts as a
   handoff too, since on several threads it would be one. */
double pl_stopwatch_serial_share(const pl_stopwatch *stopwatch, pl_work_sample sample);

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
