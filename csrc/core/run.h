/* What the iterators of one pass share: budgets, and the one flag that stops them all. */
#ifndef PL_RUN_H
#define PL_RUN_H

#include "core/places.h"
#include "core/pool.h"

/* How long the consumer may go without looking for Ctrl-C. */
#define PL_POLL_INTERVAL (50 * PL_MILLISECOND)

typedef struct pl_run {
    atomic_bool cancelled, out_of_memory;
    int generation; /* pl_fork_generation at the start */
    pl_quota quota;
    int64_t byte_budget;
    _Atomic int64_t bytes_ahead; /* read ahead, over all rings */
    int64_t fixed_rows;          /* if not 0, every chunk's size: for tests */
    pl_places places;

    pl_mutex lock;
    struct pl_ring *rings; /* guarded by lock */

    /* While `watcher` is a thread's identity, that thread calls `poll` now and then. */
    _Atomic uintptr_t watcher;
    int64_t next_poll;
    void (*poll)(void *argument);
    void *poll_argument;
} pl_run;

void pl_run_init(pl_run *run, int threads, int64_t byte_budget, int64_t fixed_rows);
void pl_run_destroy(pl_run *run);

/* For any loop that may go on for long. It may run signal handlers, so hold no lock. */
bool pl_run_stopped(pl_run *run);
static inline bool pl_run_is_cancelled(pl_run *run) { return run->cancelled; }
static inline bool pl_run_lacked_memory(pl_run *run) { return run->out_of_memory; }
static inline bool pl_run_is_inherited(pl_run *run) {
    return run->generation != pl_fork_generation;
}

/* The calling thread starts, or stops, being the one that polls. */
void pl_run_watch(pl_run *run, bool watching);

/* Ends every wait. From here on `next` gives NULL, and no result counts. */
void pl_run_cancel(pl_run *run);
void pl_run_fail_for_memory(pl_run *run);
/* After a cancel: waits until the pool's workers have left. False on timeout. */
bool pl_run_await_workers(pl_run *run, int64_t nanoseconds);

#endif
