#include "scheduler/pool.h"

#include "data/buffer.h"

#define DEADLOCK_TIMEOUT (2000 * PL_MILLISECOND)

int pl_fork_generation;

static pl_mutex lock = PL_MUTEX_INIT; /* guards everything below */
static pl_condition work_submitted, worker_left, permit_released;
static pl_job *queue; /* oldest first */
static int pool_size = 1, computing, threads, idle;
static bool waking;

static bool may_add_extra(const pl_job *job) { return job->extra_active < job->extra; }

static bool is_runnable(const pl_job *job) {
    return may_add_extra(job) || (computing < pool_size && job->quota->counted < job->quota->limit);
}

static pl_job **first_runnable(void) {
    pl_job **link = &queue;
    while (*link && !is_runnable(*link)) link = &(*link)->next;
    return *link ? link : NULL;
}

static void unlink_job(pl_job **link) {
    pl_job *job = *link;
    *link = job->next;
    job->queued = false;
}

static void *worker_main(void *unused);

/* Wakes one worker at a time: each worker that takes a job wakes the next. */
static void wake_a_worker(void) {
    if (waking || !first_runnable()) return;
    if (idle) pl_wake_one(&work_submitted);
    else if (pl_thread_start(worker_main, NULL)) threads++;
    else return;
    waking = true;
}

/* Entered and left with the lock held. */
static void run_job(pl_job *job) {
    pl_quota *quota = job->quota;
    bool extra = may_add_extra(job);
    job->active++, quota->active++;
    job->extra_active += extra, quota->counted += !extra, computing += !extra;
    wake_a_worker();
    pl_unlock(&lock);
    int64_t began = pl_now();
    pl_buffer_allow_pinned(quota->allows_pinned);
    job->execute(job);
    if (!extra) quota->busy += pl_now() - began;
    pl_lock(&lock);
    job->extra_active -= extra, quota->counted -= !extra, computing -= !extra;
    job->active--, quota->active--;
    if (quota->waiters) pl_wake_all(&permit_released);
    if (!quota->active || (!job->active && job->is_cancelled)) pl_wake_all(&worker_left);
}

static void *worker_main(void *unused) {
    (void)unused;
    pl_thread_take_cores();
    pl_lock(&lock);
    waking = false;
    for (int64_t idle_since = 0;;) {
        pl_job **link = first_runnable();
        if (link) {
            pl_job *job = *link;
            unlink_job(link);
            run_job(job);
            idle_since = 0;
            continue;
        }
        bool is_surplus = threads > pool_size;
        if (is_surplus && !idle_since) idle_since = pl_now();
        if (is_surplus && pl_now() - idle_since >= PL_IDLE_THREAD_LIFE) break;
        idle++;
        if (is_surplus) pl_wait_for(&work_submitted, &lock, PL_IDLE_THREAD_LIFE);
        else pl_wait(&work_submitted, &lock);
        idle--;
        waking = false;
    }
    threads--;
    pl_unlock(&lock);
    return NULL;
}

void pl_pool_set_size(int wanted) {
    pl_lock(&lock);
    pool_size = wanted;
    pl_unlock(&lock);
}

void pl_pool_submit(pl_job *job) {
    if (job->queued && !job->extra) return;
    pl_lock(&lock);
    if (!job->queued && !job->is_cancelled) {
        pl_job **end = &queue;
        while (*end) end = &(*end)->next;
        *end = job;
        job->next = NULL;
        job->queued = true;
    }
    wake_a_worker();
    pl_unlock(&lock);
}

void pl_pool_cancel(pl_job *job) {
    pl_lock(&lock);
    job->is_cancelled = true;
    if (job->queued) {
        pl_job **link = &queue;
        while (*link != job) link = &(*link)->next;
        unlink_job(link);
    }
    pl_unlock(&lock);
}

void pl_quota_set_limit(pl_quota *quota, int limit) {
    if (quota->limit == limit) return;
    pl_lock(&lock);
    quota->limit = limit;
    wake_a_worker();
    pl_unlock(&lock);
}

static _Thread_local struct {
    pl_quota *quota;
    const atomic_bool *cancelled, *awaited;
    bool has_permit;
} external;

void pl_quota_join(pl_quota *quota, const atomic_bool *cancelled, const atomic_bool *awaited) {
    external.quota = quota;
    external.cancelled = cancelled;
    external.awaited = awaited;
}

void pl_quota_acquire(void) {
    pl_quota *quota = external.quota;
    if (!quota || external.has_permit) return;
    pl_lock(&lock);
    quota->waiters++;
    for (int64_t since = pl_now(); quota->counted >= quota->limit && !*external.cancelled;) {
        int64_t freed = quota->releases;
        pl_wait_for(&permit_released, &lock, PL_POLL_INTERVAL);
        if (freed != quota->releases || !*external.awaited) since = pl_now();
        /* The user's code may be waiting for the consumer, so one thread soon exceeds the limit. */
        int64_t timeout = quota->counted > quota->limit ? DEADLOCK_TIMEOUT : PL_POLL_INTERVAL;
        if (pl_now() - since >= timeout) break;
    }
    quota->waiters--;
    quota->counted++;
    pl_unlock(&lock);
    external.has_permit = true;
}

void pl_quota_release(void) {
    if (!external.quota || !external.has_permit) return;
    external.has_permit = false;
    pl_lock(&lock);
    external.quota->counted--;
    external.quota->releases++;
    if (external.quota->waiters) pl_wake_all(&permit_released);
    wake_a_worker();
    pl_unlock(&lock);
}

bool pl_pool_await_count(const int *active, int64_t nanoseconds) {
    int64_t deadline = pl_now() + nanoseconds;
    pl_lock(&lock);
    for (int64_t left; *active && (left = deadline - pl_now()) > 0;)
        pl_wait_for(&worker_left, &lock, left);
    bool is_idle = !*active;
    pl_unlock(&lock);
    return is_idle;
}

void pl_pool_join(pl_job *job) {
    pl_pool_cancel(job);
    while (!pl_pool_await_count(&job->active, PL_POLL_INTERVAL)) continue;
}

static void start_empty(void) {
    pl_condition_init(&work_submitted);
    pl_condition_init(&worker_left);
    pl_condition_init(&permit_released);
    queue = NULL;
    computing = threads = idle = 0;
    waking = false;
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
