/* The process's worker threads. They start on first use, and afresh in a forked child. */
#ifndef PL_POOL_H
#define PL_POOL_H

#include "core/platform.h"

#define PL_IDLE_THREAD_LIFE (1000 * PL_MILLISECOND)

/* How many workers a set of jobs may occupy at once. */
typedef struct {
    atomic_int limit;
    int counted;          /* against the limit; guarded by the pool's lock */
    int active;           /* the pool's workers, counted or extra; guarded by the pool's lock */
    _Atomic int64_t busy; /* nanoseconds that counted workers have spent on the jobs */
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
/* Counts a thread from outside the pool against the quota, if there is room; and ceases to. */
bool pl_quota_admit(pl_quota *quota);
void pl_quota_dismiss(pl_quota *quota);
/* Waits until no worker is inside, for at most `nanoseconds`. False on timeout. */
bool pl_pool_await_count(const int *active, int64_t nanoseconds);

/* Rises in a forked child, where the parent's threads are gone. */
extern int pl_fork_generation;

#endif
