/* The ordered ring behind parallel map, prefetch and the inputs of interleave.

   A slot is filled in two steps: `pull`, one thread at a time and in order, and then `work`, on
   many threads at once. A producer that finds no room or no turn leaves rather than waits. The
   consumer takes slots in order, and runs what it may rather than wait, so waits point upstream. */
#ifndef PL_RING_H
#define PL_RING_H

#include "data/state.h"
#include "scheduler/chunk_sizer.h"
#include "scheduler/limiter.h"
#include "scheduler/stopwatch.h"

typedef struct pl_slot {
    struct pl_slot *next;
    pl_chunk *chunks; /* the input after `pull`, the output after `work` */
    pl_chunk *target; /* where `work` is to write, if anywhere */
    pl_mark mark;     /* the input's, just after the pull */
    int64_t rows, bytes, cost;
    bool worked; /* `pull` did the work itself */
    bool done;
} pl_slot;

typedef enum {
    PL_ANYONE_PULLS, /* the input is native */
    PL_FEEDER_PULLS, /* asynchronous Python: one thread of the ring's own, for its whole life */
    PL_CALLER_PULLS, /* synchronous Python: the consumer, and only the rows that it asked for */
} pl_puller;

typedef struct {
    void *self;
    /* Sets `rows`, and leaves it 0 at the end of the input. */
    void (*pull)(void *self, pl_slot *slot, int64_t rows);
    void (*work)(void *self, pl_slot *slot); /* NULL for a plain prefetch */
    /* Starts a worker, or returns 0. If not NULL, `work` is Python and stays off the pool. */
    int (*hire)(void *self);
    pl_puller puller;
    pl_bounds bounds;     /* width is the slots in `work` at once, and depth the slots in all */
    int width;            /* to start with. Native work goes past it only if it waits. */
    int64_t row_limit;    /* if not 0, the most rows that may be read ahead */
    bool only_prefetches; /* `work` is slight, so there is little to gain from holding much */
    bool calls_python;    /* native `work` takes the GIL a few times for each chunk */
    bool is_last;         /* its consumer is the training loop */
    pl_lesson *lesson;
    pl_gate *gate; /* to pass before each pull, or NULL */
} pl_ring_setup;

typedef struct pl_ring {
    pl_job job; /* first, so that a job is its ring */
    pl_ring_setup setup;
    pl_run *run;
    pl_cancel_callback on_cancel; /* guarded by the run's lock */
    atomic_bool is_awaited;

    pl_mutex lock; /* guards the rest */
    /* For the consumer, the feeder and the ring's own workers. */
    pl_condition progress, pull_wanted, work_wanted;
    /* In order: the next to take, the next to work on, and the last pulled. Each may be NULL. */
    pl_slot *head, *unclaimed, *tail;
    int64_t rows_ahead, allowance, finished, finished_bytes, most_finished_bytes;
    int workers, idle_workers; /* the ring's own */
    bool flowing, pulling, ended, shut;
    void (*errand)(void *self);
    pl_pace pace;
    pl_gauge gauge;
    pl_idleness pull_idleness, work_idleness;
} pl_ring;

typedef struct {
    int64_t filled;     /* slots that are finished and not yet taken */
    int64_t most_bytes; /* that those have held since the last look */
    int64_t width, depth, chunk_rows;
} pl_ring_status;

/* NULL when memory runs out. Nothing runs until the first take or start. */
pl_ring *pl_ring_new(pl_run *run, const pl_ring_setup *setup);
/* The ring's own threads must have left pl_ring_serve. */
void pl_ring_free(pl_ring *ring);

/* These are for the consumer. */
void pl_ring_start(pl_ring *ring);
bool pl_ring_is_ready(pl_ring *ring);
/* Moves the next slot into `*slot`. False at the end, or once the run has stopped. */
bool pl_ring_take(pl_ring *ring, int64_t demand, pl_slot *slot);
/* Stops reading ahead, waits for what is under way, and drops it all. False if the run stopped. */
bool pl_ring_drain(pl_ring *ring);
/* On a drained ring that has a feeder: calls `errand` there. False if the run stopped. */
bool pl_ring_run_errand(pl_ring *ring, void (*errand)(void *self));

/* The body of one of the ring's own threads. Returns when the ring is shut, or has no use for it.
 */
void pl_ring_serve(pl_ring *ring, bool as_feeder);
/* Ends the ring for good, without waiting. */
void pl_ring_shut(pl_ring *ring);
/* After a shut: waits until the pool's workers have left. */
void pl_ring_await_workers(pl_ring *ring);
pl_ring_status pl_ring_look(pl_ring *ring);

#endif
