#include "scheduler/ring.h"

#include <sched.h>
#include <stdlib.h>

/* Python chunks are longer, since each must acquire the GIL. */
#define NATIVE_CHUNK_TIME (300 * PL_MICROSECOND)
#define PYTHON_CHUNK_TIME (2 * PL_MILLISECOND)
/* Beside a busy trainer, acquiring the GIL takes 5 ms, however few rows it is for. */
#define CALLBACK_CHUNK_TIME (50 * PL_MILLISECOND)
/* For chunks sent to another process. Half of this is spent queued behind the previous chunk. */
#define PROCESS_CHUNK_TIME (150 * PL_MILLISECOND)
/* After this long a worker rejoins the queue, so that one ring cannot starve the others. */
#define TIME_SLICE (2 * PL_MILLISECOND)
/* A sleeping thread takes tens of microseconds to wake, in which nobody would pull. */
#define LONGEST_SPIN (250 * PL_MICROSECOND)
/* The initial byte limit of a prefetch-only ring, beyond two slots. The tuner may raise it. */
#define PREFETCH_BYTES (32 << 20)
/* The size of a chunk that is to stay in a core's own cache. */
#define CACHED_BYTES (256 << 10)

/* More threads would lose more in taking turns than they gained. */
static bool is_serial(const pl_ring *ring) { return ring->serial_share > 0.7; }

static int parallelism_of(const pl_ring *ring) {
    return is_serial(ring) ? 1 : ring->monitor.tuner.parallelism;
}

/* The consumer does little but wait, so it may as well do the work, and keep the GIL. */
static bool is_left_to_consumer(const pl_ring *ring) {
    return is_serial(ring) && ring->setup.is_last &&
           8 * (double)(ring->time_away - PL_GIL_HANDOFF) < ring->sizer.chunk_cost;
}

/* For a loop that uses results as fast as they come, and results that are quick to make, reading
   far ahead only pushes them out of the cache. */
static bool should_stay_in_cache(const pl_ring *ring) {
    return ring->setup.is_last && !ring->setup.only_prefetches && !ring->setup.spawn_worker &&
           (double)ring->mean_time_away < ring->sizer.chunk_cost &&
           pl_chunk_sizer_is_bound_by_memory(&ring->sizer);
}

static int64_t rows_to_pull(const pl_ring *ring) {
    int64_t rows = ring->run->fixed_rows ? ring->run->fixed_rows : ring->sizer.rows;
    int64_t limit = ring->setup.row_limit;
    if (!ring->run->fixed_rows && should_stay_in_cache(ring))
        rows = PL_MIN(rows, PL_MAX(1, (int64_t)(CACHED_BYTES / ring->sizer.row_bytes)));
    if (ring->setup.puller == PL_CALLER_PULLS || ring->setup.is_on_request)
        return PL_MIN(rows, ring->rows_allowed);
    if (!limit) return rows;
    return PL_MIN(PL_MIN(rows, PL_MAX(1, limit / (2 * parallelism_of(ring)))),
                  limit - ring->rows_ahead);
}

static bool has_free_slot(const pl_ring *ring) {
    return ring->monitor.held < pl_tuner_capacity(&ring->monitor.tuner);
}

static bool has_pinned_enough(const pl_ring *ring) {
    const pl_tuning_bounds *bounds = &ring->monitor.tuner.bounds;
    bool is_tuned = ring->setup.only_prefetches && bounds->min_depth < bounds->max_depth;
    return ring->run->quota.allows_pinned && is_tuned && ring->monitor.held >= PL_PINNED_BATCHES &&
           ring->finished_bytes >= PL_PINNED_BYTES;
}

static bool wants_rows(const pl_ring *ring) {
    if (!ring->is_running || ring->ended || ring->closed) return false;
    if (!has_free_slot(ring) || rows_to_pull(ring) <= 0) return false;
    if (!ring->head) return true;
    if (!ring->sizer.measured && ring->monitor.held > parallelism_of(ring)) return false;
    if (ring->monitor.held >= parallelism_of(ring) && should_stay_in_cache(ring)) return false;
    return ring->run->bytes_ahead < ring->run->budget.bytes && !has_pinned_enough(ring);
}

static bool can_pull(const pl_ring *ring) { return !ring->pulling && wants_rows(ring); }

static bool has_spare_parallelism(const pl_ring *ring) {
    return ring->monitor.working < parallelism_of(ring);
}

static bool can_work(const pl_ring *ring) {
    return ring->is_running && !ring->closed && ring->unclaimed && has_spare_parallelism(ring);
}

static bool pool_can_work(const pl_ring *ring) {
    return !ring->setup.spawn_worker && can_work(ring);
}

/* Pull only while a thread will be free to work on the chunk. */
static bool pool_can_pull(const pl_ring *ring) {
    return ring->setup.puller == PL_ANYONE_PULLS && has_spare_parallelism(ring) && can_pull(ring);
}

static void notify_workers(pl_ring *ring) {
    if (ring->setup.puller == PL_FEEDER_PULLS && can_pull(ring)) pl_wake_one(&ring->pull_wanted);
    if (ring->setup.spawn_worker && can_work(ring)) pl_wake_one(&ring->work_wanted);
    if (!pool_can_work(ring) && !pool_can_pull(ring)) return;
    /* A consumer that waits here is often a pool worker, which would otherwise idle. */
    pl_wake_one(&ring->progress);
    if (ring->run->fixed_rows ||
        (pl_chunk_sizer_wants_threads(&ring->sizer, should_stay_in_cache(ring)) &&
         !is_left_to_consumer(ring)))
        pl_pool_submit(&ring->job);
}

/* Call after any change to the slots or to the work in progress. */
static void update_monitor(pl_ring *ring, int64_t now, int more_held, int more_working) {
    pl_monitor *monitor = &ring->monitor;
    pl_monitor_advance(monitor, now);
    monitor->held += more_held;
    monitor->working += more_working;
    monitor->full = !has_free_slot(ring) && !ring->unclaimed && has_spare_parallelism(ring);
}

/* Threads that wait on I/O need no core, so they may exceed the pool's size. */
static void ask_for_extra_workers(pl_ring *ring) {
    const pl_budget *budget = &ring->run->budget;
    if (ring->setup.spawn_worker || budget->counts_every_thread) return;
    int extra = PL_MAX(0, parallelism_of(ring) - ring->setup.parallelism);
    extra += pl_mostly_waits(&ring->pull_wait);
    if (extra != ring->job.extra) ring->job.extra = extra;
}

static void charge(pl_ring *ring, pl_slot *slot, int64_t bytes) {
    ring->run->bytes_ahead += bytes - slot->bytes;
    slot->bytes = bytes;
}

static void fit_depth_to(pl_ring *ring, int64_t chunk_bytes) {
    pl_tuner *tuner = &ring->monitor.tuner;
    if (!ring->setup.only_prefetches || tuner->bounds.min_depth == tuner->bounds.max_depth) return;
    int64_t slots = PL_MAX(2, PREFETCH_BYTES / chunk_bytes), previous = ring->setup.history->depth;
    tuner->bounds.min_depth = (int)PL_MIN(slots, tuner->bounds.min_depth);
    tuner->depth = (int)PL_MAX(previous, tuner->bounds.min_depth);
}

static void finish(pl_ring *ring, pl_slot *slot, pl_work_sample sample, int64_t bytes) {
    if (!ring->sizer.measured) fit_depth_to(ring, PL_MAX(bytes, 1));
    int columns = slot->chunks ? slot->chunks->width : 0;
    pl_chunk_sizer_record(&ring->sizer, slot->rows, slot->cost, PL_MAX(bytes, 1), columns);
    pl_monitor_record(&ring->monitor, sample);
    ask_for_extra_workers(ring);
    charge(ring, slot, bytes);
    slot->done = true;
    ring->finished++;
    ring->steps++;
    ring->finished_bytes += bytes;
    ring->most_finished_bytes = PL_MAX(ring->most_finished_bytes, ring->finished_bytes);
    if (slot == ring->head || !ring->is_running) pl_wake_all(&ring->progress);
}

static pl_work_sample pull_unlocked(pl_ring *ring, pl_slot *slot, int64_t rows, pl_timing timing) {
    pl_limiter *limiter = ring->setup.limiter;
    if (limiter) pl_limiter_acquire(limiter, ring->run);
    pl_stopwatch stopwatch = pl_stopwatch_start(limiter ? PL_PYTHON : timing);
    if (slot) ring->setup.pull(ring->setup.self, slot, rows);
    else pl_run_fail_for_memory(ring->run);
    pl_work_sample sample = pl_stopwatch_read(&stopwatch, slot ? slot->rows : 0);
    if (limiter) pl_limiter_release(limiter, sample);
    return sample;
}

/* These two are entered and left with the lock held, and drop it in between. */
static void pull_one(pl_ring *ring) {
    int64_t wanted = rows_to_pull(ring);
    bool is_native = ring->setup.puller == PL_ANYONE_PULLS;
    pl_timing timing = is_native ? pl_wait_ratio_timing(&ring->pull_wait) : PL_WALL_ONLY;
    ring->pulling = true;
    pl_unlock(&ring->lock);
    pl_slot *slot = calloc(1, sizeof *slot);
    pl_work_sample sample = pull_unlocked(ring, slot, wanted, timing);
    int64_t bytes = slot ? pl_chunk_total_bytes(slot->chunks) : 0;
    pl_lock(&ring->lock);
    ring->pulling = false;
    ring->steps++;
    if (!sample.rows) {
        free(slot);
        ring->ended = true;
        pl_wake_all(&ring->progress);
        return;
    }
    pl_wait_ratio_record(&ring->pull_wait, timing, sample);
    if (timing == PL_NATIVE) ring->setup.history->pull_waits = pl_mostly_waits(&ring->pull_wait);
    slot->cost = sample.ended - sample.began;
    ring->pull_time += (slot->cost - ring->pull_time) / 4;
    *(ring->head ? &ring->tail->next : &ring->head) = slot;
    ring->tail = slot;
    ring->rows_ahead += slot->rows;
    /* Plain Python would raise an error before it computed the rows after it. */
    ring->rows_allowed = slot->chunks && slot->chunks->error ? 0 : ring->rows_allowed - slot->rows;
    if (ring->setup.work) {
        int64_t expected = (int64_t)(ring->sizer.row_bytes * (double)slot->rows);
        if (!ring->sizer.measured) expected = ring->run->budget.unmeasured_bytes;
        charge(ring, slot, PL_MAX(bytes, expected));
        if (!ring->unclaimed) ring->unclaimed = slot;
        if (!ring->is_running) pl_wake_all(&ring->progress);
    } else {
        finish(ring, slot, sample, bytes);
    }
    update_monitor(ring, sample.ended, 1, 0);
}

/* Keeps one idle worker, up to the parallelism, so threads start only as they are needed. */
static void spawn_worker_if_needed(pl_ring *ring) {
    pl_tuner *tuner = &ring->monitor.tuner;
    if (!ring->setup.spawn_worker || ring->idle_workers || ring->workers >= tuner->parallelism)
        return;
    ring->workers++;
    pl_unlock(&ring->lock);
    bool spawned = ring->setup.spawn_worker(ring->setup.self);
    pl_lock(&ring->lock);
    ring->workers -= !spawned;
    if (!spawned) tuner->parallelism = tuner->bounds.max_parallelism = PL_MAX(1, ring->workers);
    pl_monitor_restart(&ring->monitor, pl_now());
}

static void work_one(pl_ring *ring) {
    pl_slot *slot = ring->unclaimed;
    ring->unclaimed = slot->next;
    update_monitor(ring, pl_now(), 0, 1);
    notify_workers(ring);
    spawn_worker_if_needed(ring);
    pl_timing timing =
        ring->setup.spawn_worker ? PL_PYTHON : pl_wait_ratio_timing(&ring->work_wait);
    pl_unlock(&ring->lock);
    int64_t bytes_in = pl_chunk_total_bytes(slot->chunks);
    pl_stopwatch stopwatch = pl_stopwatch_start(timing);
    if (!slot->worked) ring->setup.work(ring->setup.self, slot);
    pl_work_sample sample = pl_stopwatch_read(&stopwatch, slot->rows);
    slot->cost += sample.ended - sample.began;
    int64_t bytes_out = pl_chunk_total_bytes(slot->chunks);
    pl_lock(&ring->lock);
    pl_wait_ratio_record(&ring->work_wait, timing, sample);
    if (ring->setup.calls_python && !ring->setup.spawn_worker) {
        ring->serial_share +=
            (pl_stopwatch_serial_share(&stopwatch, sample) - ring->serial_share) / 2;
        ring->setup.history->is_serial = is_serial(ring);
    }
    finish(ring, slot, sample, PL_MAX(bytes_in, bytes_out));
    update_monitor(ring, sample.ended, 0, -1);
}

/* One thread stays awake through another's short pull, to make the next. False if this is not it.
 */
static bool spin_during_pull(pl_ring *ring) {
    if (!ring->pulling || ring->is_spinning || ring->pull_time > LONGEST_SPIN) return false;
    if (ring->setup.puller != PL_ANYONE_PULLS || !ring->setup.work || ring->run->budget.cores < 2 ||
        !has_spare_parallelism(ring) || !wants_rows(ring))
        return false;
    unsigned seen = ring->steps;
    ring->is_spinning = true;
    pl_unlock(&ring->lock);
    for (int64_t end = pl_now() + LONGEST_SPIN; ring->steps == seen && pl_now() < end;)
        sched_yield();
    pl_lock(&ring->lock);
    ring->is_spinning = false;
    return ring->steps != seen;
}

static bool run_pool_step(pl_ring *ring) {
    if (pool_can_work(ring)) {
        work_one(ring);
    } else if (pool_can_pull(ring)) {
        pull_one(ring);
        if (pool_can_work(ring)) work_one(ring);
    } else {
        return spin_during_pull(ring);
    }
    return true;
}

static void execute(pl_job *job) {
    pl_ring *ring = (pl_ring *)job;
    int64_t deadline = pl_now() + TIME_SLICE;
    pl_lock(&ring->lock);
    while (!is_left_to_consumer(ring) && run_pool_step(ring) && pl_now() < deadline) continue;
    if (is_left_to_consumer(ring)) pl_wake_one(&ring->progress);
    else if (pool_can_work(ring) || pool_can_pull(ring)) pl_pool_submit(job);
    else if (ring->setup.puller == PL_FEEDER_PULLS) notify_workers(ring);
    pl_unlock(&ring->lock);
}

static void step_on_own_thread(pl_ring *ring, bool as_feeder) {
    if (ring->run->budget.counts_every_thread) {
        pl_unlock(&ring->lock);
        pl_quota_acquire();
        pl_lock(&ring->lock);
    }
    if (as_feeder && can_pull(ring)) pull_one(ring);
    if (!as_feeder && can_work(ring)) work_one(ring);
    pl_quota_release();
    if (as_feeder) notify_workers(ring);
    else if (can_pull(ring)) pl_wake_one(&ring->pull_wanted);
}

static void feeder_loop(pl_ring *ring) {
    spawn_worker_if_needed(ring);
    while (!ring->closed) {
        if (ring->task) {
            void (*task)(void *) = ring->task;
            pl_unlock(&ring->lock);
            pl_quota_acquire();
            task(ring->setup.self);
            pl_quota_release();
            pl_lock(&ring->lock);
            ring->task = NULL;
            pl_wake_all(&ring->progress);
        } else if (can_pull(ring)) {
            step_on_own_thread(ring, true);
        } else {
            pl_wait(&ring->pull_wanted, &ring->lock);
        }
    }
}

static void worker_loop(pl_ring *ring) {
    for (int64_t idle_since = pl_now(); !ring->closed;) {
        if (can_work(ring)) {
            step_on_own_thread(ring, false);
            idle_since = ring->monitor.clock;
            continue;
        }
        if (ring->workers > parallelism_of(ring) && pl_now() - idle_since >= PL_IDLE_THREAD_LIFE)
            break;
        ring->idle_workers++;
        pl_wait_for(&ring->work_wanted, &ring->lock, PL_IDLE_THREAD_LIFE);
        ring->idle_workers--;
    }
    ring->workers--;
}

void pl_ring_thread_main(pl_ring *ring, bool as_feeder) {
    pl_run *run = ring->run;
    if (run->budget.counts_every_thread)
        pl_quota_join(&run->quota, &run->cancelled, &ring->is_awaited);
    pl_lock(&ring->lock);
    (as_feeder ? feeder_loop : worker_loop)(ring);
    pl_unlock(&ring->lock);
    pl_quota_release();
    pl_quota_join(NULL, NULL, NULL);
}

/* Lets signal handlers run. False once the run has stopped or the ring is closed. */
static bool poll_signals(pl_ring *ring) {
    pl_unlock(&ring->lock);
    pl_quota_acquire();
    bool stopped = pl_run_stopped(ring->run);
    pl_lock(&ring->lock);
    return !stopped && !ring->closed;
}

static bool await_progress(pl_ring *ring) {
    if (ring->closed) return false;
    pl_quota_release();
    pl_await_stage(&ring->progress, &ring->lock, PL_POLL_INTERVAL);
    return poll_signals(ring);
}

static bool head_is_done(const pl_ring *ring) { return ring->head && ring->head->done; }

static void remove_head(pl_ring *ring, pl_slot *into, int64_t now) {
    pl_slot *slot = ring->head;
    ring->head = slot->next;
    update_monitor(ring, now, -1, 0);
    ring->finished -= slot->done;
    ring->finished_bytes -= slot->done ? slot->bytes : 0;
    charge(ring, slot, 0);
    ring->rows_ahead -= slot->rows;
    *into = *slot;
    free(slot);
}

void pl_ring_start(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->is_running = true;
    notify_workers(ring);
    if (!ring->sizer.measured && pool_can_pull(ring)) pl_pool_submit(&ring->job);
    pl_unlock(&ring->lock);
}

void pl_ring_request(pl_ring *ring, int64_t rows) {
    pl_lock(&ring->lock);
    ring->rows_allowed += rows;
    pl_unlock(&ring->lock);
    pl_ring_start(ring);
}

bool pl_ring_is_ready(pl_ring *ring) {
    pl_lock(&ring->lock);
    bool ready = head_is_done(ring) && ring->head->chunks;
    pl_unlock(&ring->lock);
    return ready;
}

static void set_waiting(pl_ring *ring, int64_t now, bool waiting) {
    pl_monitor_advance(&ring->monitor, now);
    ring->monitor.waiting = waiting;
    atomic_store_explicit(&ring->is_awaited, waiting, memory_order_relaxed);
    if (ring->setup.limiter) pl_limiter_set_waiting(ring->setup.limiter, waiting);
}

static void await_head(pl_ring *ring) {
    for (bool alive = true; alive && !head_is_done(ring) && (ring->head || !ring->ended);) {
        if (run_pool_step(ring)) {
            alive = head_is_done(ring) || poll_signals(ring);
        } else {
            if (ring->setup.puller == PL_FEEDER_PULLS) notify_workers(ring);
            alive = await_progress(ring);
        }
    }
}

bool pl_ring_take(pl_ring *ring, int64_t demand, pl_slot *slot) {
    bool on_demand = ring->setup.puller == PL_CALLER_PULLS;
    pl_lock(&ring->lock);
    ring->is_running = true;
    bool error_waits = ring->head && !ring->rows_allowed;
    if (on_demand && !error_waits) ring->rows_allowed = demand - ring->rows_ahead;
    while (on_demand && can_pull(ring)) {
        pull_one(ring);
        if (ring->rows_allowed > 0) notify_workers(ring);
    }
    int64_t now = pl_now();
    ring->time_away = ring->taken_at ? now - ring->taken_at : 0;
    ring->mean_time_away += (ring->time_away - ring->mean_time_away) / 8;
    if (ring->setup.is_last) pl_run_adjust_workers(ring->run, now, !head_is_done(ring));
    if (!head_is_done(ring)) {
        set_waiting(ring, now, true);
        await_head(ring);
        set_waiting(ring, now = pl_now(), false);
    }
    /* A slot that finished after cancellation may be incomplete. */
    bool taken = head_is_done(ring) && !pl_run_is_cancelled(ring->run);
    if (taken) {
        remove_head(ring, slot, ring->taken_at = now);
        notify_workers(ring);
    }
    pl_unlock(&ring->lock);
    return taken;
}

static void drop_slots(pl_ring *ring) {
    ring->unclaimed = NULL;
    while (ring->head) {
        pl_slot slot;
        remove_head(ring, &slot, ring->monitor.clock);
        pl_chunk_free(slot.chunks);
        pl_chunk_free(slot.target);
        pl_state_clear(&slot.state);
    }
}

bool pl_ring_drain(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->is_running = false;
    bool alive = !ring->closed;
    while (alive && (ring->pulling || ring->monitor.working)) alive = await_progress(ring);
    if (alive) {
        drop_slots(ring);
        ring->ended = false;
    }
    pl_unlock(&ring->lock);
    return alive;
}

bool pl_ring_run_on_feeder(pl_ring *ring, void (*task)(void *self)) {
    bool alive = true;
    pl_lock(&ring->lock);
    ring->task = task;
    pl_wake_one(&ring->pull_wanted);
    while (alive && ring->task) alive = await_progress(ring);
    pl_unlock(&ring->lock);
    return alive;
}

pl_ring_status pl_ring_get_status(pl_ring *ring) {
    pl_lock(&ring->lock);
    const pl_tuner *tuner = &ring->monitor.tuner;
    pl_ring_status status = {.filled = ring->finished,
                             .most_bytes = ring->most_finished_bytes,
                             .parallelism = pl_tuner_confirmed_parallelism(tuner),
                             .depth = pl_tuner_capacity(tuner),
                             .chunk_rows = ring->sizer.rows};
    ring->most_finished_bytes = ring->finished_bytes;
    if (ring->setup.limiter) status.parallelism = pl_limiter_parallelism(ring->setup.limiter);
    pl_unlock(&ring->lock);
    return status;
}

void pl_ring_close(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->closed = true;
    pl_wake_all(&ring->progress);
    pl_wake_all(&ring->pull_wanted);
    pl_wake_all(&ring->work_wanted);
    pl_unlock(&ring->lock);
    pl_pool_cancel(&ring->job);
}

void pl_ring_join(pl_ring *ring) {
    pl_ring_close(ring);
    pl_pool_join(&ring->job);
}

static void close_on_cancel(void *ring) { pl_ring_close(ring); }

pl_ring *pl_ring_new(pl_run *run, const pl_ring_setup *setup) {
    pl_ring *ring = malloc(sizeof *ring);
    if (!ring) return NULL;
    bool python = setup->spawn_worker || (setup->puller == PL_FEEDER_PULLS && !setup->work);
    int64_t time = python ? PYTHON_CHUNK_TIME : NATIVE_CHUNK_TIME;
    if (setup->calls_python) time = setup->spawn_worker ? PROCESS_CHUNK_TIME : CALLBACK_CHUNK_TIME;
    *ring = (pl_ring){.job = {.execute = execute, .quota = &run->quota},
                      .setup = *setup,
                      .run = run,
                      .on_cancel = {.call = close_on_cancel, .argument = ring},
                      .pull_wait = {.share = setup->history->pull_waits},
                      .serial_share = setup->calls_python && setup->history->is_serial,
                      .sizer = pl_chunk_sizer_start(time)};
    pl_mutex_init(&ring->lock);
    pl_condition_init(&ring->progress);
    pl_condition_init(&ring->pull_wanted);
    pl_condition_init(&ring->work_wanted);
    pl_monitor_start(&ring->monitor, setup->bounds, setup->parallelism, setup->history);
    ask_for_extra_workers(ring);
    pl_run_add_callback(run, &ring->on_cancel);
    return ring;
}

void pl_ring_free(pl_ring *ring) {
    if (!ring) return;
    pl_ring_join(ring);
    pl_run_remove_callback(ring->run, &ring->on_cancel);
    drop_slots(ring);
    pl_condition_destroy(&ring->progress);
    pl_condition_destroy(&ring->pull_wanted);
    pl_condition_destroy(&ring->work_wanted);
    pl_mutex_destroy(&ring->lock);
    free(ring);
}
