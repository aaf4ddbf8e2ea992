/* A semaphore with a tuned limit: how many inputs of an interleave may run Python at once. */
#ifndef PL_LIMITER_H
#define PL_LIMITER_H

#include "scheduler/monitor.h"
#include "scheduler/run.h"

typedef struct {
    pl_mutex lock; /* guards the rest */
    pl_condition released;
    pl_monitor monitor;
    int64_t releases;
} pl_limiter;

/* The limit starts from the history, or else at its maximum. */
void pl_limiter_init(pl_limiter *limiter, pl_tuning_bounds bounds, pl_tuning_history *history);
void pl_limiter_destroy(pl_limiter *limiter);
/* Waits for a permit, or for the run to be cancelled. */
void pl_limiter_acquire(pl_limiter *limiter, pl_run *run);
void pl_limiter_release(pl_limiter *limiter, pl_work_sample sample);
/* Records that the consumer has started, or stopped, waiting for one of the inputs. */
void pl_limiter_set_waiting(pl_limiter *limiter, bool waiting);
int pl_limiter_parallelism(pl_limiter *limiter);

#endif
