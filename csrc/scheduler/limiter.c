#include "scheduler/limiter.h"

void pl_limiter_init(pl_limiter *limiter, pl_tuning_bounds bounds, pl_tuning_history *history) {
    pl_mutex_init(&limiter->lock);
    pl_condition_init(&limiter->released);
    pl_monitor_start(&limiter->monitor, bounds, bounds.max_parallelism, history);
}

void pl_limiter_destroy(pl_limiter *limiter) {
    pl_condition_destroy(&limiter->released);
    pl_mutex_destroy(&limiter->lock);
}

static bool has_capacity(const pl_monitor *monitor) {
    return monitor->working < monitor->tuner.parallelism;
}

void pl_limiter_acquire(pl_limiter *limiter, pl_run *run) {
    pl_monitor *monitor = &limiter->monitor;
    pl_lock(&limiter->lock);
    while (!has_capacity(monitor) && !pl_run_is_cancelled(run)) {
        int64_t releases = limiter->releases, since = pl_now();
        pl_quota_release();
        pl_wait_for(&limiter->released, &limiter->lock, PL_POLL_INTERVAL);
        /* The holders are blocked, perhaps on this very input, and so give the tuner no samples. */
        bool stuck = releases == limiter->releases && pl_now() - since >= PL_POLL_INTERVAL;
        if (stuck && monitor->tuner.parallelism < monitor->tuner.bounds.max_parallelism) {
            monitor->tuner.parallelism++;
            monitor->tuner.parallelism_before = 0;
        }
    }
    pl_monitor_advance(monitor, pl_now());
    monitor->working++;
    if (has_capacity(monitor)) pl_wake_one(&limiter->released);
    pl_unlock(&limiter->lock);
    pl_quota_acquire();
}

void pl_limiter_release(pl_limiter *limiter, pl_work_sample sample) {
    pl_lock(&limiter->lock);
    if (sample.rows) pl_monitor_record(&limiter->monitor, sample);
    pl_monitor_advance(&limiter->monitor, sample.ended);
    limiter->monitor.working--;
    limiter->releases++;
    pl_wake_one(&limiter->released);
    pl_unlock(&limiter->lock);
}

void pl_limiter_set_waiting(pl_limiter *limiter, bool waiting) {
    pl_lock(&limiter->lock);
    pl_monitor_advance(&limiter->monitor, pl_now());
    limiter->monitor.waiting += waiting ? 1 : -1;
    pl_unlock(&limiter->lock);
}

int pl_limiter_parallelism(pl_limiter *limiter) {
    pl_lock(&limiter->lock);
    int parallelism = pl_tuner_confirmed_parallelism(&limiter->monitor.tuner);
    pl_unlock(&limiter->lock);
    return parallelism;
}
