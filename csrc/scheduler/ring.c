#include "scheduler/ring.h"

#include <stdlib.h>

/* Python chunks are longer, since each costs a turn at the GIL. */
#define NATIVE_CHUNK_TIME (300 * PL_MICROSECOND)
#define PYTHON_CHUNK_TIME (2 * PL_MILLISECOND)
/* Beside a busy trainer each turn takes 5 ms, however few rows it is for. */
#define CALLBACK_CHUNK_TIME (50 * PL_MILLISECOND)
/* For another process. Half of it is spent waiting behind the chunk before. */
#define PROCESS_CHUNK_TIME (150 * PL_MILLISECOND)
/* After this long a worker rejoins the queue, so that no ring keeps it from the others. */
#define TIME_SLICE (2 * PL_MILLISECOND)
/* Past two slots, a ring that only prefetches holds no more than this until it proves too little.
 */
#define PREFETCH_BYTES (32 << 20)
/* Every batch that waits for a GPU ends up pinned, which is slow, so no more than these do. */
enum { PINNED_SLOTS = 4, PINNED_BYTES = 256 << 20 };

static int width_of(const pl_ring *ring) { return ring->gauge.tuner.width; }

static int64_t rows_to_pull(const pl_ring *ring) {
    int64_t rows = ring->run->fixed_rows ? ring->run->fixed_rows : ring->pace.rows;
    int64_t limit = ring->setup.row_limit;
    if (ring->setup.puller == PL_CALLER_PULLS) return PL_MIN(rows, ring->allowance);
    if (!limit) return rows;
    return PL_MIN(PL_MIN(rows, PL_MAX(1, limit / (2 * width_of(ring)))), limit - ring->rows_ahead);
}

static bool has_free_slot(const pl_ring *ring) {
    return ring->gauge.held < pl_tuner_capacity(&ring->gauge.tuner);
}

static bool has_pinned_enough(const pl_ring *ring) {
    const pl_bounds *bounds = &ring->gauge.tuner.bounds;
    bool is_tuned = ring->setup.only_prefetches && bounds->shallowest < bounds->deepest;
    return ring->run->quota.allows_pinned && is_tuned && ring->gauge.held >= PINNED_SLOTS &&
           ring->finished_bytes >= PINNED_BYTES;
}

static bool can_pull(const pl_ring *ring) {
    if (!ring->flowing || ring->pulling || ring->ended || ring->shut) return false;
    if (!has_free_slot(ring) || rows_to_pull(ring) <= 0) return false;
    if (!ring->head) return true;
    if (!ring->pace.measured && ring->gauge.held > width_of(ring)) return false;
    return ring->run->bytes_ahead < ring->run->budget.bytes && !has_pinned_enough(ring);
}

static bool has_spare_width(const pl_ring *ring) { return ring->gauge.working < width_of(ring); }

static bool can_work(const pl_ring *ring) {
    return ring->flowing && !ring->shut && ring->unclaimed && has_spare_width(ring);
}

static bool pool_can_work(const pl_ring *ring) { return !ring->setup.hire && can_work(ring); }

/* Pulling pays only while a thread will be free to work on what is pulled. */
static bool pool_can_pull(const pl_ring *ring) {
    return ring->setup.puller == PL_ANYONE_PULLS && has_spare_width(ring) && can_pull(ring);
}

static void call_for_help(pl_ring *ring) {
    if (ring->setup.puller == PL_FEEDER_PULLS && can_pull(ring)) pl_wake_one(&ring->pull_wanted);
    if (ring->setup.hire && can_work(ring)) pl_wake_one(&ring->work_wanted);
    if (!pool_can_work(ring) && !pool_can_pull(ring)) return;
    /* A consumer that waits here is often a pool worker, which would otherwise idle. */
    pl_wake_one(&ring->progress);
    if (ring->run->fixed_rows || pl_pace_wants_help(&ring->pace)) pl_pool_offer(&ring->job);
}

/* After any change to the slots or to the work under way. */
static void update_gauge(pl_ring *ring, int64_t now, int more_held, int more_working) {
    pl_gauge *gauge = &ring->gauge;
    pl_gauge_advance(gauge, now);
    gauge->held += more_held;
    gauge->working += more_working;
    gauge->full = !has_free_slot(ring) && !ring->unclaimed && has_spare_width(ring);
}

/* Threads that wait need no core, so the pool lends them beyond its width. */
static void ask_for_extra_workers(pl_ring *ring) {
    const pl_budget *budget = &ring->run->budget;
    if (ring->setup.hire || budget->counts_every_thread) return;
    int extra = PL_MAX(0, width_of(ring) - ring->setup.width);
    extra += pl_mostly_waits(&ring->pull_idleness);
    if (extra != ring->job.extra) ring->job.extra = extra;
}

static void charge(pl_ring *ring, pl_slot *slot, int64_t bytes) {
    ring->run->bytes_ahead += bytes - slot->bytes;
    slot->bytes = bytes;
}

static void fit_depth_to(pl_ring *ring, int64_t chunk_bytes) {
    pl_tuner *tuner = &ring->gauge.tuner;
    if (!ring->setup.only_prefetches || tuner->bounds.shallowest == tuner->bounds.deepest) return;
    int64_t slots = PL_MAX(2, PREFETCH_BYTES / chunk_bytes), learnt = ring->setup.lesson->depth;
    tuner->bounds.shallowest = (int)PL_MIN(slots, tuner->bounds.shallowest);
    tuner->depth = (int)PL_MAX(learnt, tuner->bounds.shallowest);
}

static void finish(pl_ring *ring, pl_slot *slot, pl_effort effort, int64_t bytes) {
    if (!ring->pace.measured) fit_depth_to(ring, PL_MAX(bytes, 1));
    int width = slot->chunks ? slot->chunks->width : 0;
    pl_pace_record(&ring->pace, slot->rows, slot->cost, PL_MAX(bytes, 1), width);
    pl_gauge_record(&ring->gauge, effort);
    ask_for_extra_workers(ring);
    charge(ring, slot, bytes);
    slot->done = true;
    ring->finished++;
    ring->finished_bytes += bytes;
    ring->most_finished_bytes = PL_MAX(ring->most_finished_bytes, ring->finished_bytes);
    if (slot == ring->head || !ring->flowing) pl_wake_all(&ring->progress);
}

static pl_effort pull_unlocked(pl_ring *ring, pl_slot *slot, int64_t rows, pl_timing timing) {
    pl_gate *gate = ring->setup.gate;
    if (gate) pl_gate_enter(gate, ring->run);
    pl_stopwatch stopwatch = pl_stopwatch_start(gate ? PL_PYTHON : timing);
    if (slot) ring->setup.pull(ring->setup.self, slot, rows);
    else pl_run_fail_for_memory(ring->run);
    pl_effort effort = pl_stopwatch_read(&stopwatch, slot ? slot->rows : 0);
    if (gate) pl_gate_leave(gate, effort);
    return effort;
}

/* These two are entered and left with the lock held, and drop it in between. */
static void pull_one(pl_ring *ring) {
    int64_t wanted = rows_to_pull(ring);
    bool is_native = ring->setup.puller == PL_ANYONE_PULLS;
    pl_timing timing = is_native ? pl_idleness_timing(&ring->pull_idleness) : PL_WALL_ONLY;
    ring->pulling = true;
    pl_unlock(&ring->lock);
    pl_slot *slot = calloc(1, sizeof *slot);
    pl_effort effort = pull_unlocked(ring, slot, wanted, timing);
    int64_t bytes = slot ? pl_chunk_total_bytes(slot->chunks) : 0;
    pl_lock(&ring->lock);
    ring->pulling = false;
    if (!effort.rows) {
        free(slot);
        ring->ended = true;
        pl_wake_all(&ring->progress);
        return;
    }
    pl_idleness_record(&ring->pull_idleness, timing, effort);
    if (timing == PL_NATIVE) ring->setup.lesson->pull_waits = pl_mostly_waits(&ring->pull_idleness);
    slot->cost = effort.ended - effort.began;
    *(ring->head ? &ring->tail->next : &ring->head) = slot;
    ring->tail = slot;
    ring->rows_ahead += slot->rows;
    /* Plain Python would raise an error before it computed the rows after it. */
    ring->allowance = slot->chunks && slot->chunks->error ? 0 : ring->allowance - slot->rows;
    if (ring->setup.work) {
        int64_t expected = (int64_t)(ring->pace.row_bytes * (double)slot->rows);
        if (!ring->pace.measured) expected = ring->run->budget.unmeasured_bytes;
        charge(ring, slot, PL_MAX(bytes, expected));
        if (!ring->unclaimed) ring->unclaimed = slot;
        if (!ring->flowing) pl_wake_all(&ring->progress);
    } else {
        finish(ring, slot, effort, bytes);
    }
    update_gauge(ring, effort.ended, 1, 0);
}

/* Keeps one worker spare, up to the width, so threads are started only as they are needed. */
static void hire_if_short(pl_ring *ring) {
    pl_tuner *tuner = &ring->gauge.tuner;
    if (!ring->setup.hire || ring->idle_workers || ring->workers >= tuner->width) return;
    ring->workers++;
    pl_unlock(&ring->lock);
    bool hired = ring->setup.hire(ring->setup.self);
    pl_lock(&ring->lock);
    ring->workers -= !hired;
    if (!hired) tuner->width = tuner->bounds.widest = PL_MAX(1, ring->workers);
    pl_gauge_restart(&ring->gauge, pl_now());
}

static void work_one(pl_ring *ring) {
    pl_slot *slot = ring->unclaimed;
    ring->unclaimed = slot->next;
    update_gauge(ring, pl_now(), 0, 1);
    call_for_help(ring);
    hire_if_short(ring);
    pl_timing timing = ring->setup.hire ? PL_PYTHON : pl_idleness_timing(&ring->work_idleness);
    pl_unlock(&ring->lock);
    int64_t bytes_in = pl_chunk_total_bytes(slot->chunks);
    pl_stopwatch stopwatch = pl_stopwatch_start(timing);
    if (!slot->worked) ring->setup.work(ring->setup.self, slot);
    pl_effort effort = pl_stopwatch_read(&stopwatch, slot->rows);
    slot->cost += effort.ended - effort.began;
    int64_t bytes_out = pl_chunk_total_bytes(slot->chunks);
    pl_lock(&ring->lock);
    pl_idleness_record(&ring->work_idleness, timing, effort);
    finish(ring, slot, effort, PL_MAX(bytes_in, bytes_out));
    update_gauge(ring, effort.ended, 0, -1);
}

static bool run_what_the_pool_may(pl_ring *ring) {
    if (pool_can_work(ring)) {
        work_one(ring);
    } else if (pool_can_pull(ring)) {
        pull_one(ring);
        if (pool_can_work(ring)) work_one(ring);
    } else {
        return false;
    }
    return true;
}

static void help(pl_job *job) {
    pl_ring *ring = (pl_ring *)job;
    int64_t deadline = pl_now() + TIME_SLICE;
    pl_lock(&ring->lock);
    while (run_what_the_pool_may(ring) && pl_now() < deadline) continue;
    if (pool_can_work(ring) || pool_can_pull(ring)) pl_pool_offer(job);
    else if (ring->setup.puller == PL_FEEDER_PULLS) call_for_help(ring);
    pl_unlock(&ring->lock);
}

static void step_on_own_thread(pl_ring *ring, bool as_feeder) {
    if (ring->run->budget.counts_every_thread) {
        pl_unlock(&ring->lock);
        pl_take_seat();
        pl_lock(&ring->lock);
    }
    if (as_feeder && can_pull(ring)) pull_one(ring);
    if (!as_feeder && can_work(ring)) work_one(ring);
    pl_give_up_seat();
    if (as_feeder) call_for_help(ring);
    else if (can_pull(ring)) pl_wake_one(&ring->pull_wanted);
}

static void serve_as_feeder(pl_ring *ring) {
    hire_if_short(ring);
    while (!ring->shut) {
        if (ring->errand) {
            void (*errand)(void *) = ring->errand;
            pl_unlock(&ring->lock);
            pl_take_seat();
            errand(ring->setup.self);
            pl_give_up_seat();
            pl_lock(&ring->lock);
            ring->errand = NULL;
            pl_wake_all(&ring->progress);
        } else if (can_pull(ring)) {
            step_on_own_thread(ring, true);
        } else {
            pl_wait(&ring->pull_wanted, &ring->lock);
        }
    }
}

static void serve_as_worker(pl_ring *ring) {
    for (int64_t idle_since = pl_now(); !ring->shut;) {
        if (can_work(ring)) {
            step_on_own_thread(ring, false);
            idle_since = ring->gauge.clock;
            continue;
        }
        if (ring->workers > width_of(ring) && pl_now() - idle_since >= PL_IDLE_THREAD_LIFE) break;
        ring->idle_workers++;
        pl_wait_for(&ring->work_wanted, &ring->lock, PL_IDLE_THREAD_LIFE);
        ring->idle_workers--;
    }
    ring->workers--;
}

void pl_ring_serve(pl_ring *ring, bool as_feeder) {
    pl_run *run = ring->run;
    if (run->budget.counts_every_thread)
        pl_quota_join(&run->quota, &run->cancelled, &ring->is_awaited);
    pl_lock(&ring->lock);
    (as_feeder ? serve_as_feeder : serve_as_worker)(ring);
    pl_unlock(&ring->lock);
    pl_give_up_seat();
    pl_quota_join(NULL, NULL, NULL);
}

/* Lets signal handlers run. False once the ring is shut. */
static bool look_up(pl_ring *ring) {
    pl_unlock(&ring->lock);
    pl_take_seat();
    bool stopped = pl_run_stopped(ring->run);
    pl_lock(&ring->lock);
    return !stopped && !ring->shut;
}

static bool await_progress(pl_ring *ring) {
    if (ring->shut) return false;
    pl_give_up_seat();
    pl_await_stage(&ring->progress, &ring->lock, PL_POLL_INTERVAL);
    return look_up(ring);
}

static bool head_is_done(const pl_ring *ring) { return ring->head && ring->head->done; }

static void remove_head(pl_ring *ring, pl_slot *into, int64_t now) {
    pl_slot *slot = ring->head;
    ring->head = slot->next;
    update_gauge(ring, now, -1, 0);
    ring->finished -= slot->done;
    ring->finished_bytes -= slot->done ? slot->bytes : 0;
    charge(ring, slot, 0);
    ring->rows_ahead -= slot->rows;
    *into = *slot;
    free(slot);
}

void pl_ring_start(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->flowing = true;
    call_for_help(ring);
    if (!ring->pace.measured && pool_can_pull(ring)) pl_pool_offer(&ring->job);
    pl_unlock(&ring->lock);
}

bool pl_ring_is_ready(pl_ring *ring) {
    pl_lock(&ring->lock);
    bool ready = head_is_done(ring) && ring->head->chunks;
    pl_unlock(&ring->lock);
    return ready;
}

static void note_waiting(pl_ring *ring, int64_t now, bool waiting) {
    pl_gauge_advance(&ring->gauge, now);
    ring->gauge.waiting = waiting;
    atomic_store_explicit(&ring->is_awaited, waiting, memory_order_relaxed);
    if (ring->setup.gate) pl_gate_note_waiting(ring->setup.gate, waiting);
}

static void await_head(pl_ring *ring) {
    for (bool alive = true; alive && !head_is_done(ring) && (ring->head || !ring->ended);) {
        if (run_what_the_pool_may(ring)) {
            alive = head_is_done(ring) || look_up(ring);
        } else {
            if (ring->setup.puller == PL_FEEDER_PULLS) call_for_help(ring);
            alive = await_progress(ring);
        }
    }
}

bool pl_ring_take(pl_ring *ring, int64_t demand, pl_slot *slot) {
    bool on_demand = ring->setup.puller == PL_CALLER_PULLS;
    pl_lock(&ring->lock);
    ring->flowing = true;
    bool error_waits = ring->head && !ring->allowance;
    if (on_demand && !error_waits) ring->allowance = demand - ring->rows_ahead;
    while (on_demand && can_pull(ring)) {
        pull_one(ring);
        if (ring->allowance > 0) call_for_help(ring);
    }
    int64_t now = pl_now();
    if (ring->setup.is_last) pl_run_follow_pace(ring->run, now, !head_is_done(ring));
    if (!head_is_done(ring)) {
        note_waiting(ring, now, true);
        await_head(ring);
        note_waiting(ring, now = pl_now(), false);
    }
    /* What was finished after a cancel may be cut short. */
    bool taken = head_is_done(ring) && !pl_run_is_cancelled(ring->run);
    if (taken) {
        remove_head(ring, slot, now);
        call_for_help(ring);
    }
    pl_unlock(&ring->lock);
    return taken;
}

static void drop_slots(pl_ring *ring) {
    ring->unclaimed = NULL;
    while (ring->head) {
        pl_slot slot;
        remove_head(ring, &slot, ring->gauge.clock);
        pl_chunk_free(slot.chunks);
        pl_chunk_free(slot.target);
        pl_mark_clear(&slot.mark);
    }
}

bool pl_ring_drain(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->flowing = false;
    bool alive = !ring->shut;
    while (alive && (ring->pulling || ring->gauge.working)) alive = await_progress(ring);
    if (alive) {
        drop_slots(ring);
        ring->ended = false;
    }
    pl_unlock(&ring->lock);
    return alive;
}

bool pl_ring_run_errand(pl_ring *ring, void (*errand)(void *self)) {
    bool alive = true;
    pl_lock(&ring->lock);
    ring->errand = errand;
    pl_wake_one(&ring->pull_wanted);
    while (alive && ring->errand) alive = await_progress(ring);
    pl_unlock(&ring->lock);
    return alive;
}

pl_ring_status pl_ring_look(pl_ring *ring) {
    pl_lock(&ring->lock);
    const pl_tuner *tuner = &ring->gauge.tuner;
    pl_ring_status status = {.filled = ring->finished,
                             .most_bytes = ring->most_finished_bytes,
                             .width = pl_tuner_proven_width(tuner),
                             .depth = pl_tuner_capacity(tuner),
                             .chunk_rows = ring->pace.rows};
    ring->most_finished_bytes = ring->finished_bytes;
    if (ring->setup.gate) status.width = pl_gate_width(ring->setup.gate);
    pl_unlock(&ring->lock);
    return status;
}

void pl_ring_shut(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->shut = true;
    pl_wake_all(&ring->progress);
    pl_wake_all(&ring->pull_wanted);
    pl_wake_all(&ring->work_wanted);
    pl_unlock(&ring->lock);
    pl_pool_withdraw(&ring->job);
}

void pl_ring_await_workers(pl_ring *ring) {
    while (!pl_pool_await_count(&ring->job.active, PL_POLL_INTERVAL)) continue;
}

static void close_on_cancel(void *ring) { pl_ring_shut(ring); }

pl_ring *pl_ring_new(pl_run *run, const pl_ring_setup *setup) {
    pl_ring *ring = malloc(sizeof *ring);
    if (!ring) return NULL;
    bool python = setup->hire || (setup->puller == PL_FEEDER_PULLS && !setup->work);
    int64_t time = python ? PYTHON_CHUNK_TIME : NATIVE_CHUNK_TIME;
    if (setup->calls_python) time = setup->hire ? PROCESS_CHUNK_TIME : CALLBACK_CHUNK_TIME;
    *ring = (pl_ring){.job = {.help = help, .quota = &run->quota},
                      .setup = *setup,
                      .run = run,
                      .on_cancel = {.call = close_on_cancel, .argument = ring},
                      .pull_idleness = {.share = setup->lesson->pull_waits},
                      .pace = pl_pace_start(time)};
    pl_mutex_init(&ring->lock);
    pl_condition_init(&ring->progress);
    pl_condition_init(&ring->pull_wanted);
    pl_condition_init(&ring->work_wanted);
    pl_gauge_start(&ring->gauge, setup->bounds, setup->width, setup->lesson);
    ask_for_extra_workers(ring);
    pl_run_add_callback(run, &ring->on_cancel);
    return ring;
}

void pl_ring_free(pl_ring *ring) {
    if (!ring) return;
    pl_ring_shut(ring);
    pl_ring_await_workers(ring);
    pl_run_remove_callback(ring->run, &ring->on_cancel);
    drop_slots(ring);
    pl_condition_destroy(&ring->progress);
    pl_condition_destroy(&ring->pull_wanted);
    pl_condition_destroy(&ring->work_wanted);
    pl_mutex_destroy(&ring->lock);
    free(ring);
}
