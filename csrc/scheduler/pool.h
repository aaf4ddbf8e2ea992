/* The process's worker threads. They start on first use, and afresh in a forked child. */
#ifndef PL_POOL_H
#define PL_POOL_H

#include "base/platform.h"

/* The longest that a wait may go without checking for Ctrl-C or cancellation. */
#define PL_POLL_INTERVAL (50 * PL_MILLISECOND)
#define PL_IDLE_THREAD_LIFE (1000 * PL_MILLISECOND)

/* How many workers a set of jobs may occupy at once. */
typedef struct {
    atomic_int limit;
    int counted;          /* against the limit; guarded by the pool's lock */
    int active;           /* the pool's workers, counted or extra; guarded by the pool's lock */
    int waiters;          /* threads waiting for a permit; guarded by the pool's lock */
    int64_t releases;     /* guarded by the pool's lock */
    _Atomic int64_t busy; /* nanoseconds that counted workers have spent on the jobs */
    bool allows_pinned;   /* for the buffers that the jobs make; set before any of them runs */
} pl_quota;

/* Work that can be submitted repeatedly. Several workers may run one job at once. */
typedef struct pl_job {
    void (*execute)(struct pl_job *job);
    pl_quota *quota;
    atomic_int extra;    /* workers that count against no limit, since they will mostly wait */
    atomic_bool queued;  /* written under the pool's lock */
    int extra_active;    /* guarded by the pool's lock */
    int active;          /* guarded by the pool's lock */
    bool is_cancelled;   /* guarded by the pool's lock */
    struct pl_job *next; /* guarded by the pool's lock */
} pl_job;

/* Sets how many workers may compute at once. Threads beyond that exit after idling a while. */
void pl_pool_set_size(int size);
/* Requests one more worker for the job. It may never come, so progress must not depend on it. */
void pl_pool_submit(pl_job *job);
/* Dequeues the job, and stops workers from starting it again. */
void pl_pool_cancel(pl_job *job);
/* Cancels the job, and waits until no worker is in it. Then it may be freed. */
void pl_pool_join(pl_job *job);
void pl_quota_set_limit(pl_quota *quota, int limit);

/* Makes this non-pool thread count against `quota` while it holds a permit. While its work is
   `awaited`, it proceeds without a permit if the holders are blocked. */
void pl_quota_join(pl_quota *quota, const atomic_bool *cancelled, const atomic_bool *awaited);
/* These do nothing on a thread that has not joined a quota. Acquiring may wait, so hold no lock. To
   avoid deadlock, a thread releases its permit before it waits for another thread. */
void pl_quota_acquire(void);
void pl_quota_release(void);

/* Waits until `*active` is 0, for at most `nanoseconds`. False on timeout. */
bool pl_pool_await_count(const int *active, int64_t nanoseconds);

/* Incremented in a forked child, where the parent's threads do not exist. */
extern int pl_fork_generation;

#endif
