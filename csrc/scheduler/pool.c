#include "scheduler/pool.h"

#include "data/buffer.h"

#define SURELY_BLOCKED (2000 * PL_MILLISECOND)

int pl_fork_generation;

static pl_mutex lock = PL_MUTEX_INIT; /* guards everything below */
static pl_condition work_offered, worker_left, seat_freed;
static pl_job *queue; /* oldest first */
static int width = 1, computing, threads, idle;
static bool waking;

static bool has_room_for_extra(const pl_job *job) { return job->extra_active < job->extra; }

static bool is_runnable(const pl_job *job) {
    return has_room_for_extra(job) ||
           (computing < width && job->quota->counted < job->quota->limit);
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

static void *serve(void *unused);

/* One at a time: each worker that takes a job rouses the next. */
static void rouse_a_worker(void) {
    if (waking || !first_runnable()) return;
    if (idle) pl_wake_one(&work_offered);
    else if (pl_thread_start(serve, NULL)) threads++;
    else return;
    waking = true;
}

/* Entered and left with the lock held. */
static void help_with(pl_job *job) {
    pl_quota *quota = job->quota;
    bool extra = has_room_for_extra(job);
    job->active++, quota->active++;
    job->extra_active += extra, quota->counted += !extra, computing += !extra;
    rouse_a_worker();
    pl_unlock(&lock);
    int64_t began = pl_now();
    pl_buffer_allow_pinned(quota->allows_pinned);
    job->help(job);
    if (!extra) quota->busy += pl_now() - began;
    pl_lock(&lock);
    job->extra_active -= extra, quota->counted -= !extra, computing -= !extra;
    quota->active--;
    if (quota->standing) pl_wake_all(&seat_freed);
    if (!--job->active && job->withdrawn) pl_wake_all(&worker_left);
}

static void *serve(void *unused) {
    (void)unused;
    pl_thread_take_cores();
    pl_lock(&lock);
    waking = false;
    for (int64_t idle_since = 0;;) {
        pl_job **link = first_runnable();
        if (link) {
            pl_job *job = *link;
            unlink_job(link);
            help_with(job);
            idle_since = 0;
            continue;
        }
        bool is_surplus = threads > width;
        if (is_surplus && !idle_since) idle_since = pl_now();
        if (is_surplus && pl_now() - idle_since >= PL_IDLE_THREAD_LIFE) break;
        idle++;
        if (is_surplus) pl_wait_for(&work_offered, &lock, PL_IDLE_THREAD_LIFE);
        else pl_wait(&work_offered, &lock);
        idle--;
        waking = false;
    }
    threads--;
    pl_unlock(&lock);
    return NULL;
}

void pl_pool_set_width(int wanted) {
    pl_lock(&lock);
    width = wanted;
    pl_unlock(&lock);
}

void pl_pool_offer(pl_job *job) {
    if (job->queued && !job->extra) return;
    pl_lock(&lock);
    if (!job->queued && !job->withdrawn) {
        pl_job **end = &queue;
        while (*end) end = &(*end)->next;
        *end = job;
        job->next = NULL;
        job->queued = true;
    }
    rouse_a_worker();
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

void pl_quota_set_limit(pl_quota *quota, int limit) {
    if (quota->limit == limit) return;
    pl_lock(&lock);
    quota->limit = limit;
    rouse_a_worker();
    pl_unlock(&lock);
}

static _Thread_local struct {
    pl_quota *quota;
    const atomic_bool *cancelled, *awaited;
    bool is_seated;
} guest;

void pl_quota_join(pl_quota *quota, const atomic_bool *cancelled, const atomic_bool *awaited) {
    guest.quota = quota;
    guest.cancelled = cancelled;
    guest.awaited = awaited;
}

void pl_take_seat(void) {
    pl_quota *quota = guest.quota;
    if (!quota || guest.is_seated) return;
    pl_lock(&lock);
    quota->standing++;
    for (int64_t since = pl_now(); quota->counted >= quota->limit && !*guest.cancelled;) {
        int64_t freed = quota->seats_freed;
        pl_wait_for(&seat_freed, &lock, PL_POLL_INTERVAL);
        if (freed != quota->seats_freed || !*guest.awaited) since = pl_now();
        /* The user's code may be waiting for the consumer. One thread soon stands in for that. */
        int64_t patience = quota->counted > quota->limit ? SURELY_BLOCKED : PL_POLL_INTERVAL;
        if (pl_now() - since >= patience) break;
    }
    quota->standing--;
    quota->counted++;
    pl_unlock(&lock);
    guest.is_seated = true;
}

void pl_give_up_seat(void) {
    if (!guest.quota || !guest.is_seated) return;
    guest.is_seated = false;
    pl_lock(&lock);
    guest.quota->counted--;
    guest.quota->seats_freed++;
    if (guest.quota->standing) pl_wake_all(&seat_freed);
    rouse_a_worker();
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
    pl_condition_init(&seat_freed);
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
