/* The ordered, bounded queue behind parallel map, prefetch and the inputs of interleave.

   A slot is filled in two steps: `pull`, by one thread at a time and in order, and then `work`, by
   many threads at once. Producers never block: if they cannot proceed, they leave. The consumer
   takes slots in order, and does pending work itself before it blocks, so waits point upstream. */
#ifndef PL_RING_H
#define PL_RING_H

#include "data/state.h"
#include "scheduler/chunk_sizer.h"
#include "scheduler/limiter.h"
#include "scheduler/stopwatch.h"

/* Pinning is slow, and pinned memory scarce. So this many batches are queued for a GPU, or this
   many bytes if that is more. */
enum { PL_PINNED_BATCHES = 4, PL_PINNED_BYTES = 256 << 20 };

typedef struct pl_slot {
    struct pl_slot *next;
    pl_chunk *chunks; /* the input after `pull`, the output after `work` */
    pl_chunk *target; /* where `work` is to write, if anywhere */
    pl_state state;   /* the input's, just after the pull */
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
    /* Starts a worker thread, or returns 0. If set, `work` is Python and stays off the pool. */
    int (*spawn_worker)(void *self);
    pl_puller puller;
    pl_tuning_bounds bounds; /* parallelism is slots in `work`, and depth all slots */
    int parallelism;         /* initial; native work exceeds it only if it waits */
    int64_t row_limit;       /* if not 0, the most rows that may be read ahead */
    bool only_prefetches;    /* `work` is cheap, so a deep queue gains little */
    bool calls_python;       /* native `work` takes the GIL a few times for each chunk */
    bool is_last;            /* its consumer is the training loop */
    bool is_on_request;      /* the input has only the rows that `pl_ring_request` has announced */
    pl_tuning_history *history;
    pl_limiter *limiter; /* acquired around each pull, or NULL */
} pl_ring_setup;

typedef struct pl_ring {
    pl_job job; /* first, so that a job pointer is a ring pointer */
    pl_ring_setup setup;
    pl_run *run;
    pl_cancel_callback on_cancel;
    atomic_bool is_awaited;
    atomic_uint steps; /* pulls and work that have ended */

    pl_mutex lock; /* guards the rest */
    /* Waited on by the consumer, the feeder and the ring's own workers, respectively. */
    pl_condition progress, pull_wanted, work_wanted;
    /* In order: the next to take, the next to work on, and the last pulled. Each may be NULL. */
    pl_slot *head, *unclaimed, *tail;
    int64_t rows_ahead, rows_allowed, finished, finished_bytes, most_finished_bytes;
    int workers, idle_workers; /* the ring's own */
    bool is_running, pulling, is_spinning, ended, closed;
    int64_t pull_time;           /* of a chunk, as a moving average */
    int64_t taken_at, time_away; /* the consumer's last take, and the gap before it */
    /* A moving average, since the consumer copies any row that is a view of the source. */
    int64_t mean_time_away;
    void (*task)(void *self);
    pl_chunk_sizer sizer;
    pl_monitor monitor;
    pl_wait_ratio pull_wait, work_wait;
    double serial_share; /* of `work`, as a moving average; see pl_note_serial_work */
} pl_ring;

typedef struct {
    int64_t filled;     /* slots that are finished and not yet taken */
    int64_t most_bytes; /* their peak size since the last status */
    int64_t parallelism, depth, chunk_rows;
} pl_ring_status;

/* NULL when memory runs out. Nothing runs until the first take or start. */
pl_ring *pl_ring_new(pl_run *run, const pl_ring_setup *setup);
/* The ring's own threads must have left pl_ring_thread_main. */
void pl_ring_free(pl_ring *ring);

/* These are for the consumer. */
void pl_ring_start(pl_ring *ring);
/* Lets a ring that `is_on_request` pull this many more rows, and starts it. */
void pl_ring_request(pl_ring *ring, int64_t rows);
bool pl_ring_is_ready(pl_ring *ring);
/* Moves the next slot into `*slot`. False at the end, or once the run has stopped. */
bool pl_ring_take(pl_ring *ring, int64_t demand, pl_slot *slot);
/* Stops reading ahead, waits for running work, and drops all slots. False if the run stopped. */
bool pl_ring_drain(pl_ring *ring);
/* Runs `task` on the feeder thread of a drained ring, and waits. False if the run stopped. */
bool pl_ring_run_on_feeder(pl_ring *ring, void (*task)(void *self));

/* The body of a feeder or worker thread. Returns when the ring closes or no longer needs it. */
void pl_ring_thread_main(pl_ring *ring, bool as_feeder);
/* Closes the ring permanently, without waiting. */
void pl_ring_close(pl_ring *ring);
/* Closes it, and waits until the pool's workers have left. */
void pl_ring_join(pl_ring *ring);
pl_ring_status pl_ring_get_status(pl_ring *ring);

#endif
