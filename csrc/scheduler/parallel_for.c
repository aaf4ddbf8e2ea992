#include "scheduler/parallel_for.h"

typedef struct {
    pl_job job; /* first, so that a job pointer is a loop pointer */
    int count;
    void (*body)(void *argument, int number);
    void *argument;
    atomic_int next;
} loop;

/* Each thread that joins asks for one more. */
static void take_turns(pl_job *job) {
    loop *shared = (loop *)job;
    if (shared->next + 1 < shared->count) pl_pool_submit(job);
    for (int number; (number = shared->next++) < shared->count;)
        shared->body(shared->argument, number);
}

void pl_parallel_for(pl_quota *quota, int count, void (*body)(void *argument, int number),
                     void *argument) {
    loop shared = {{.execute = take_turns, .quota = quota}, count, body, argument, 0};
    take_turns(&shared.job);
    pl_pool_cancel(&shared.job);
    while (!pl_pool_await_count(&shared.job.active, PL_POLL_INTERVAL)) continue;
}
