#include "core/ring.h"

#include <stdlib.h>

/* Python chunks are longer, since each costs a turn at the GIL. */
#define NATIVE_CHUNK_TIME (300 * PL_MICROSECOND)
#define PYTHON_CHUNK_TIME (2 * PL_MILLISECOND)
/* After this long a worker rejoins the queue, so that no ring keeps it from the others. */
#define TIME_SLICE (2 * PL_MILLISECOND)
/* Past two slots, a ring that only prefetches gains little from holding more than this. */
#define PREFETCH_BYTES (32 << 20)

static pl_slot *slot_at(const pl_ring *ring, int64_t number) {
    return ring->slots + number % ring->setup.depth;
}

static int64_t rows_to_pull(const pl_ring *ring) {
    int64_t rows = ring->run->fixed_rows ? ring->run->fixed_rows : ring->pace.rows;
    int64_t limit = ring->setup.row_limit;
    if (ring->setup.puller == PL_CALLER_PULLS) return PL_MIN(rows, ring->allowance);
    if (!limit) return rows;
    return PL_MIN(PL_MIN(rows, PL_MAX(1, limit / (2 * ring->setup.width))),
                  limit - ring->rows_ahead);
}

static bool can_pull(const pl_ring *ring) {
    int64_t held = ring->tail - ring->head;
    if (!ring->flowing || ring->pulling || ring->ended || ring->shut) return false;
    if (held == ring->setup.depth || rows_to_pull(ring) <= 0) return false;
    if (!held) return true;
    if (ring->setup.only_prefetches && !ring->setup.row_limit && held >= 2 &&
        (double)(ring->rows_ahead + ring->pace.rows) * ring->pace.row_bytes > PREFETCH_BYTES)
        return false;
    if (!ring->pace.measured && held >= ring->setup.width) return false;
    return ring->run->bytes_ahead < ring->run->byte_budget;
}

static bool can_work(const pl_ring *ring) {
    return ring->flowing && !ring->shut && ring->claimed < ring->tail &&
           ring->working < ring->setup.width;
}

static bool pool_can_work(const pl_ring *ring) {
    return !ring->setup.own_workers && can_work(ring);
}

/* Pulling pays only while a thread will be free to work on what is pulled. */
static bool pool_can_pull(const pl_ring *ring) {
    return ring->setup.puller == PL_ANYONE_PULLS && ring->working < ring->setup.width &&
           can_pull(ring);
}

static void call_for_help(pl_ring *ring) {
    if (ring->setup.puller == PL_FEEDER_PULLS &&
        (can_pull(ring) || (ring->setup.own_workers && can_work(ring))))
        pl_wake_all(&ring->wanted);
    if (!pool_can_work(ring) && !pool_can_pull(ring)) return;
    /* A consumer that waits here is often a pool worker, which would otherwise idle. */
    pl_wake_one(&ring->progress);
    if (ring->run->fixed_rows || pl_pace_wants_help(&ring->pace)) pl_pool_offer(&ring->job);
}

static void charge(pl_ring *ring, pl_slot *slot, int64_t bytes) {
    ring->run->bytes_ahead += bytes - slot->bytes;
    slot->bytes = bytes;
}

static void finish(pl_ring *ring, pl_slot *slot, int64_t bytes) {
    pl_pace_record(&ring->pace, slot->rows, slot->cost, PL_MAX(bytes, 1));
    charge(ring, slot, bytes);
    slot->done = true;
    if (slot == slot_at(ring, ring->head) || !ring->flowing) pl_wake_all(&ring->progress);
}

/* These two are entered and left with the lock held, and drop it in between. */
static void pull_one(pl_ring *ring) {
    pl_slot pulled = {0};
    int64_t wanted = rows_to_pull(ring);
    ring->pulling = true;
    pl_unlock(&ring->lock);
    int64_t started = pl_now();
    ring->setup.pull(ring->setup.self, &pulled, wanted);
    pulled.cost = pl_now() - started;
    int64_t bytes = pl_chunk_total_bytes(pulled.chunks);
    pl_lock(&ring->lock);
    ring->pulling = false;
    if (!pulled.rows) {
        ring->ended = true;
        pl_wake_all(&ring->progress);
        return;
    }
    pl_slot *slot = slot_at(ring, ring->tail++);
    *slot = pulled;
    ring->rows_ahead += slot->rows;
    /* Plain Python would raise an error before it computed the rows after it. */
    ring->allowance = slot->chunks && slot->chunks->error ? 0 : ring->allowance - slot->rows;
    if (ring->setup.work) {
        charge(ring, slot, PL_MAX(bytes, (int64_t)(ring->pace.row_bytes * (double)slot->rows)));
        if (!ring->flowing) pl_wake_all(&ring->progress);
    } else {
        ring->claimed++;
        finish(ring, slot, bytes);
    }
}

static void work_one(pl_ring *ring) {
    pl_slot *slot = slot_at(ring, ring->claimed++);
    ring->working++;
    call_for_help(ring);
    pl_unlock(&ring->lock);
    int64_t bytes_in = pl_chunk_total_bytes(slot->chunks), started = pl_now();
    if (!slot->worked) ring->setup.work(ring->setup.self, slot);
    slot->cost += pl_now() - started;
    int64_t bytes_out = pl_chunk_total_bytes(slot->chunks);
    pl_lock(&ring->lock);
    ring->working--;
    finish(ring, slot, PL_MAX(bytes_in, bytes_out));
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
    pl_unlock(&ring->lock);
}

void pl_ring_serve(pl_ring *ring, bool as_feeder) {
    pl_lock(&ring->lock);
    while (!ring->shut) {
        if (as_feeder && ring->errand) {
            void (*errand)(void *) = ring->errand;
            pl_unlock(&ring->lock);
            errand(ring->setup.self);
            pl_lock(&ring->lock);
            ring->errand = NULL;
            pl_wake_all(&ring->progress);
        } else if (as_feeder && can_pull(ring)) {
            pull_one(ring);
            call_for_help(ring);
        } else if (!as_feeder && can_work(ring)) {
            work_one(ring);
            call_for_help(ring);
        } else {
            pl_wait(&ring->wanted, &ring->lock);
        }
    }
    pl_unlock(&ring->lock);
}

/* Lets signal handlers run. False once the ring is shut. */
static bool look_up(pl_ring *ring) {
    pl_unlock(&ring->lock);
    bool stopped = pl_run_stopped(ring->run);
    pl_lock(&ring->lock);
    return !stopped && !ring->shut;
}

static bool await_progress(pl_ring *ring) {
    if (ring->shut) return false;
    pl_wait_for(&ring->progress, &ring->lock, PL_POLL_INTERVAL);
    return look_up(ring);
}

static bool head_is_done(const pl_ring *ring) {
    return ring->head < ring->tail && slot_at(ring, ring->head)->done;
}

static void remove_head(pl_ring *ring, pl_slot *into) {
    pl_slot *slot = slot_at(ring, ring->head++);
    charge(ring, slot, 0);
    ring->rows_ahead -= slot->rows;
    *into = *slot;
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
    bool ready = head_is_done(ring) && slot_at(ring, ring->head)->chunks;
    pl_unlock(&ring->lock);
    return ready;
}

bool pl_ring_take(pl_ring *ring, int64_t demand, pl_slot *slot) {
    bool alive = true, on_demand = ring->setup.puller == PL_CALLER_PULLS;
    pl_lock(&ring->lock);
    ring->flowing = true;
    bool error_waits = ring->head < ring->tail && !ring->allowance;
    if (on_demand && !error_waits) ring->allowance = demand - ring->rows_ahead;
    while (alive && on_demand && can_pull(ring)) {
        pull_one(ring);
        if (ring->allowance > 0) call_for_help(ring);
    }
    while (alive && !head_is_done(ring) && !(ring->ended && ring->head == ring->tail)) {
        if (run_what_the_pool_may(ring)) {
            alive = head_is_done(ring) || look_up(ring);
        } else {
            if (ring->setup.puller == PL_FEEDER_PULLS) call_for_help(ring);
            alive = await_progress(ring);
        }
    }
    /* What was finished after a cancel may be cut short. */
    bool taken = head_is_done(ring) && !pl_run_is_cancelled(ring->run);
    if (taken) {
        remove_head(ring, slot);
        call_for_help(ring);
    }
    pl_unlock(&ring->lock);
    return taken;
}

static void drop_slots(pl_ring *ring) {
    while (ring->head < ring->tail) {
        pl_slot slot;
        remove_head(ring, &slot);
        pl_chunk_free(slot.chunks);
        pl_chunk_free(slot.target);
        pl_mark_clear(&slot.mark);
    }
    ring->claimed = ring->tail;
}

bool pl_ring_drain(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->flowing = false;
    bool alive = !ring->shut;
    while (alive && (ring->pulling || ring->working)) alive = await_progress(ring);
    if (alive) {
        drop_slots(ring);
        ring->ended = false;
    }
    pl_unlock(&ring->lock);
    return alive;
}

bool pl_ring_run_errand(pl_ring *ring, void (*errand)(void *self)) {
    if (ring->setup.puller != PL_FEEDER_PULLS) {
        errand(ring->setup.self);
        return !pl_run_is_cancelled(ring->run);
    }
    bool alive = true;
    pl_lock(&ring->lock);
    ring->errand = errand;
    pl_wake_all(&ring->wanted);
    while (alive && ring->errand) alive = await_progress(ring);
    pl_unlock(&ring->lock);
    return alive;
}

int64_t pl_ring_filled(pl_ring *ring) {
    int64_t filled = 0;
    pl_lock(&ring->lock);
    for (int64_t at = ring->head; at < ring->tail; at++) filled += slot_at(ring, at)->done;
    pl_unlock(&ring->lock);
    return filled;
}

void pl_ring_shut(pl_ring *ring) {
    pl_lock(&ring->lock);
    ring->shut = true;
    pl_wake_all(&ring->progress);
    pl_wake_all(&ring->wanted);
    pl_unlock(&ring->lock);
    pl_pool_withdraw(&ring->job);
}

void pl_ring_await_workers(pl_ring *ring) {
    while (!pl_pool_await_count(&ring->job.active, PL_POLL_INTERVAL)) continue;
}

pl_ring *pl_ring_new(pl_run *run, const pl_ring_setup *setup) {
    pl_ring *ring = malloc(sizeof *ring);
    pl_slot *slots = calloc((size_t)setup->depth, sizeof *slots);
    if (!ring || !slots) return free(ring), free(slots), NULL;
    bool python = setup->own_workers || (setup->puller == PL_FEEDER_PULLS && !setup->work);
    *ring = (pl_ring){.job = {.help = help, .quota = &run->quota},
                      .setup = *setup,
                      .run = run,
                      .slots = slots,
                      .pace = pl_pace_start(python ? PYTHON_CHUNK_TIME : NATIVE_CHUNK_TIME)};
    pl_mutex_init(&ring->lock);
    pl_condition_init(&ring->progress);
    pl_condition_init(&ring->wanted);
    pl_lock(&run->lock);
    ring->next_in_run = run->rings;
    run->rings = ring;
    ring->shut = pl_run_is_cancelled(run);
    pl_unlock(&run->lock);
    return ring;
}

void pl_ring_free(pl_ring *ring) {
    if (!ring) return;
    pl_ring_shut(ring);
    pl_ring_await_workers(ring);
    pl_lock(&ring->run->lock);
    pl_ring **link = &ring->run->rings;
    while (*link != ring) link = &(*link)->next_in_run;
    *link = ring->next_in_run;
    pl_unlock(&ring->run->lock);
    drop_slots(ring);
    pl_condition_destroy(&ring->progress);
    pl_condition_destroy(&ring->wanted);
    pl_mutex_destroy(&ring->lock);
    free(ring->slots);
    free(ring);
}
