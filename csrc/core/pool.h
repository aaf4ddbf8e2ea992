/* The process's worker threads. They start on first use, and afresh in a forked child. */
#ifndef PL_POOL_H
#define PL_POOL_H

#include "core/platform.h"

/* How many workers a set of jobs may occupy at once. */
typedef struct {
    int limit;
    int active; /* guarded by the pool's lock */
} pl_quota;

/* A standing request for help. Several workers may be inside one job. */
typedef struct pl_job {
    void (*help)(struct pl_job *job);
    pl_quota *quota;
    atomic_bool queued;  /* written under the pool's lock */
    int active;          /* guarded by the pool's lock */
    bool withdrawn;      /* guarded by the pool's lock */
    struct pl_job *next; /* guarded by the pool's lock */
} pl_job;

/* Threads are only ever added: a smaller width leaves those that exist. */
void pl_pool_set_width(int width);
/* Asks for one more worker. Help may never come, so nothing may depend on it. */
void pl_pool_offer(pl_job *job);
/* No worker enters the job again. */
void pl_pool_withdraw(pl_job *job);
/* Waits until no worker is inside, for at most `nanoseconds`. False on timeout. */
bool pl_pool_await_count(const int *active, int64_t nanoseconds);

/* Rises in a forked child, where the parent's threads are gone. */
extern int pl_fork_generation;

#endif
