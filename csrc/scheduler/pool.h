/* The process's worker threads. They start on first use, and afresh in a forked child. */
#ifndef PL_POOL_H
#define PL_POOL_H

#include "base/platform.h"

/* How long a wait may go without looking for Ctrl-C, or for a cancel. */
#define PL_POLL_INTERVAL (50 * PL_MILLISECOND)
#define PL_IDLE_THREAD_LIFE (1000 * PL_MILLISECOND)

/* How many workers a set of jobs may occupy at once. */
typedef struct {
    atomic_int limit;
    int counted;          /* against the limit; guarded by the pool's lock */
    int active;           /* the pool's workers, counted or extra; guarded by the pool's lock */
    int standing;         /* threads that wait for a seat; guarded by the pool's lock */
    int64_t seats_freed;  /* guarded by the pool's lock */
    _Atomic int64_t busy; /* nanoseconds that counted workers have spent on the jobs */
    bool allows_pinned;   /* for the buffers that the jobs make; set before any of them runs */
} pl_quota;

/* A standing request for help. Several workers may be inside one job. */
typedef struct pl_job {
    void (*help)(struct pl_job *job);
    pl_quota *quota;
    atomic_int extra;    /* workers that count against no limit, since they will mostly wait */
    atomic_bool queued;  /* written under the pool's lock */
    int extra_active;    /* guarded by the pool's lock */
    int active;          /* guarded by the pool's lock */
    bool withdrawn;      /* guarded by the pool's lock */
    struct pl_job *next; /* guarded by the pool's lock */
} pl_job;

/* The most workers that may compute at once. Threads beyond that end after idling a while. */
void pl_pool_set_width(int width);
/* Asks for one more worker. Help may never come, so nothing may depend on it. */
void pl_pool_offer(pl_job *job);
/* No worker enters the job again. */
void pl_pool_withdraw(pl_job *job);
void pl_quota_set_limit(pl_quota *quota, int limit);

/* This thread, from outside the pool, is to count against `quota` whenever it has a seat. While
   its work is `awaited`, it goes ahead without one if those who have them are blocked. */
void pl_quota_join(pl_quota *quota, const atomic_bool *cancelled, const atomic_bool *awaited);
/* These do nothing on any other thread. Taking a seat may wait, so hold no lock. A thread gives up
   its seat before it waits for another, and so there is no deadlock. */
void pl_take_seat(void);
void pl_give_up_seat(void);

/* Waits until no worker is inside, for at most `nanoseconds`. False on timeout. */
bool pl_pool_await_count(const int *active, int64_t nanoseconds);

/* Rises in a forked child, where the parent's threads are gone. */
extern int pl_fork_generation;

#endif
