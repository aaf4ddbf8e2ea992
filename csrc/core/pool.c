#include "core/pool.h"

int pl_fork_generation;

static pl_mutex lock = PL_MUTEX_INIT; /* guards everything below */
static pl_condition work_offered, worker_left;
static pl_job *queue; /* oldest first */
static int width = 1, threads, idle, waking;

static pl_job **first_runnable(void) {
    pl_job **link = &queue;
    while (*link && (*link)->quota->active >= (*link)->quota->limit) link = &(*link)->next;
    return *link ? link : NULL;
}

static void unlink_job(pl_job **link) {
    pl_job *job = *link;
    *link = job->next;
    job->queued = false;
}

static void *serve(void *unused);

static void rouse_a_worker(void) {
    if (!first_runnable()) return;
    if (idle > waking) {
        waking++;
        pl_wake_one(&work_offered);
    } else if (threads < width && pl_thread_start(serve, NULL)) {
        threads++;
    }
}

static void *serve(void *unused) {
    (void)unused;
    pl_lock(&lock);
    for (;;) {
        pl_job **link = first_runnable();
        if (!link) {
            idle++;
            pl_wait(&work_offered, &lock);
            idle--;
            if (waking) waking--;
            continue;
        }
        pl_job *job = *link;
        unlink_job(link);
        job->active++;
        job->quota->active++;
        rouse_a_worker();
        pl_unlock(&lock);
        job->help(job);
        pl_lock(&lock);
        job->quota->active--;
        if (!--job->active && job->withdrawn) pl_wake_all(&worker_left);
    }
    return NULL;
}

void pl_pool_set_width(int wanted) {
    pl_lock(&lock);
    width = wanted;
    pl_unlock(&lock);
}

void pl_pool_offer(pl_job *job) {
    if (job->queued) return;
    pl_lock(&lock);
    if (!job->queued && !job->withdrawn) {
        pl_job **end = &queue;
        while (*end) end = &(*end)->next;
        *end = job;
        job->next = NULL;
        job->queued = true;
        rouse_a_worker();
    }
    pl_unlock(&lock);
}

void pl_pool_withdraw(pl_job *job) {
    pl_lock(&lock);
    job->withdrawn = true;
    if (job->queued) {
        pl_job **link = &queue;
        while (*link != job) link = &(*link)->next;
        unlink_job(link);
    }
    pl_unlock(&lock);
}

bool pl_pool_await_count(const int *active, int64_t nanoseconds) {
    int64_t deadline = pl_now() + nanoseconds;
    pl_lock(&lock);
    for (int64_t left; *active && (left = deadline - pl_now()) > 0;)
        pl_wait_for(&worker_left, &lock, left);
    bool quiet = !*active;
    pl_unlock(&lock);
    return quiet;
}

static void start_empty(void) {
    pl_condition_init(&work_offered);
    pl_condition_init(&worker_left);
    queue = NULL;
    threads = idle = waking = 0;
}

static void before_fork(void) { pl_lock(&lock); }
static void after_fork_in_parent(void) { pl_unlock(&lock); }
static void after_fork_in_child(void) {
    pl_fork_generation++;
    start_empty();
    pl_unlock(&lock);
}

__attribute__((constructor)) static void prepare_pool(void) {
    start_empty();
    pl_on_fork(before_fork, after_fork_in_parent, after_fork_in_child);
}
