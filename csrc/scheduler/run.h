/* The state that all iterators of one epoch share: budgets, and the cancellation flag. */
#ifndef PL_RUN_H
#define PL_RUN_H

#include "data/error.h"
#include "data/origin_table.h"
#include "scheduler/pool.h"

typedef struct {
    int threads, cores;
    bool counts_every_thread; /* also count Python threads and threads that wait */
    int64_t bytes;            /* the limit on bytes read ahead */
    int64_t unmeasured_bytes; /* the assumed chunk size until one is measured */
} pl_budget;

/* `call(argument)` runs when the run is cancelled, with the run's lock held, perhaps repeatedly. */
typedef struct pl_cancel_callback {
    void (*call)(void *argument);
    void *argument;
    struct pl_cancel_callback *next;
} pl_cancel_callback;

typedef struct pl_run {
    atomic_bool cancelled, out_of_memory;
    int generation; /* pl_fork_generation at the start */
    pl_quota quota;
    pl_budget budget;
    _Atomic int64_t bytes_ahead; /* read ahead, over all rings */
    int64_t fixed_rows;          /* if not 0, every chunk's size: for tests */
    pl_origin_table origins;
    pl_decode_warning warning;

    /* Only the consumer touches these. */
    int64_t adjusted_at, steps_since, busy_before;
    int64_t sampled_at, cpu_before;
    bool consumer_has_a_core;

    pl_mutex lock;
    pl_cancel_callback *callbacks; /* guarded by lock */

    /* While `watcher` is a thread's identity, that thread calls `poll` now and then. */
    _Atomic uintptr_t watcher;
    int64_t next_poll;
    void (*poll)(void *argument);
    void *poll_argument;
} pl_run;

void pl_run_init(pl_run *run, pl_budget budget, int64_t fixed_rows);
void pl_run_destroy(pl_run *run);

/* Call when the consumer asks for a chunk. While it never waits, the worker quota shrinks. */
void pl_run_adjust_workers(pl_run *run, int64_t now, bool must_wait);

/* True once cancelled; poll it in every long loop. It may run signal handlers, so hold no lock. */
bool pl_run_stopped(pl_run *run);
static inline bool pl_run_is_cancelled(pl_run *run) { return run->cancelled; }
static inline bool pl_run_lacked_memory(pl_run *run) { return run->out_of_memory; }
/* Counts bytes that are read ahead outside the rings. */
static inline void pl_run_charge(pl_run *run, int64_t bytes) { run->bytes_ahead += bytes; }
static inline bool pl_run_is_inherited(pl_run *run) {
    return run->generation != pl_fork_generation;
}

/* Makes the calling thread start, or stop, polling for signals. */
void pl_run_watch(pl_run *run, bool watching);

/* Wakes every waiting thread. From here on `next` returns NULL, and results are discarded. */
void pl_run_cancel(pl_run *run);
void pl_run_fail_for_memory(pl_run *run);
/* If the run is already cancelled, the callback runs at once. */
void pl_run_add_callback(pl_run *run, pl_cancel_callback *callback);
void pl_run_remove_callback(pl_run *run, pl_cancel_callback *callback);
/* After a cancel: waits until the pool's workers have left. False on timeout. */
bool pl_run_await_workers(pl_run *run, int64_t nanoseconds);

#endif
