#include "scheduler/run.h"

#include "scheduler/tuner.h"

#define SHORTEST_ADJUSTMENT (50 * PL_MILLISECOND)
#define SHORTEST_SAMPLE (25 * PL_MILLISECOND)
enum { FEWEST_STEPS = 8 };

void pl_run_init(pl_run *run, pl_budget budget, int64_t fixed_rows) {
    *run = (pl_run){.generation = pl_fork_generation,
                    .quota = {.limit = budget.threads},
                    .budget = budget,
                    .fixed_rows = fixed_rows};
    pl_origin_table_init(&run->origins);
    pl_mutex_init(&run->lock);
}

void pl_run_destroy(pl_run *run) {
    pl_origin_table_destroy(&run->origins);
    pl_mutex_destroy(&run->lock);
}

/* Leaves one core free if the consumer is busy computing, in its step or in our stages. */
static int most_workers(pl_run *run, int64_t now) {
    if (now - run->sampled_at >= SHORTEST_SAMPLE) {
        int64_t cpu = pl_thread_cpu();
        double share = (double)(cpu - run->cpu_before) / (double)(now - run->sampled_at);
        run->consumer_has_a_core =
            !run->sampled_at || pl_needs_a_core(share, run->consumer_has_a_core);
        run->sampled_at = now;
        run->cpu_before = cpu;
    }
    return PL_MIN(run->budget.threads, PL_MAX(1, run->budget.cores - run->consumer_has_a_core));
}

void pl_run_adjust_workers(pl_run *run, int64_t now, bool must_wait) {
    int64_t elapsed = now - run->adjusted_at, busy = run->quota.busy;
    if (!must_wait && (++run->steps_since < FEWEST_STEPS || elapsed < SHORTEST_ADJUSTMENT)) return;
    int most = most_workers(run, now);
    double workers = (double)(busy - run->busy_before) / (double)PL_MAX(elapsed, 1);
    pl_quota_set_limit(&run->quota, must_wait || !most ? most : pl_workers_for(workers, most));
    run->adjusted_at = now;
    run->steps_since = 0;
    run->busy_before = busy;
}

void pl_run_watch(pl_run *run, bool watching) {
    if (watching) run->next_poll = 0;
    atomic_store_explicit(&run->watcher, watching ? pl_thread_identity() : 0, memory_order_relaxed);
}

bool pl_run_stopped(pl_run *run) {
    if (atomic_load_explicit(&run->watcher, memory_order_relaxed) == pl_thread_identity()) {
        int64_t now = pl_now();
        bool due = run->next_poll && now >= run->next_poll;
        if (due || !run->next_poll) run->next_poll = now + PL_POLL_INTERVAL;
        if (due) run->poll(run->poll_argument);
    }
    return run->cancelled;
}

void pl_run_cancel(pl_run *run) {
    run->cancelled = true;
    if (pl_run_is_inherited(run)) return; /* its locks may be held by threads that are gone */
    pl_lock(&run->lock);
    for (pl_cancel_callback *each = run->callbacks; each; each = each->next)
        each->call(each->argument);
    pl_unlock(&run->lock);
}

void pl_run_add_callback(pl_run *run, pl_cancel_callback *callback) {
    pl_lock(&run->lock);
    callback->next = run->callbacks;
    run->callbacks = callback;
    if (run->cancelled) callback->call(callback->argument);
    pl_unlock(&run->lock);
}

void pl_run_remove_callback(pl_run *run, pl_cancel_callback *callback) {
    pl_lock(&run->lock);
    pl_cancel_callback **link = &run->callbacks;
    while (*link != callback) link = &(*link)->next;
    *link = callback->next;
    pl_unlock(&run->lock);
}

void pl_run_fail_for_memory(pl_run *run) {
    run->out_of_memory = true;
    pl_run_cancel(run);
}

bool pl_run_await_workers(pl_run *run, int64_t nanoseconds) {
    return pl_pool_await_count(&run->quota.active, nanoseconds);
}
