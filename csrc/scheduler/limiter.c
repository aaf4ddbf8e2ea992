#include "scheduler/limiter.h"

void pl_gate_init(pl_gate *gate, pl_bounds bounds, pl_lesson *lesson) {
    pl_mutex_init(&gate->lock);
    pl_condition_init(&gate->opened);
    pl_gauge_start(&gate->gauge, bounds, bounds.widest, lesson);
}

void pl_gate_destroy(pl_gate *gate) {
    pl_condition_destroy(&gate->opened);
    pl_mutex_destroy(&gate->lock);
}

static bool has_room(const pl_gauge *gauge) { return gauge->working < gauge->tuner.width; }

void pl_gate_enter(pl_gate *gate, pl_run *run) {
    pl_gauge *gauge = &gate->gauge;
    pl_lock(&gate->lock);
    while (!has_room(gauge) && !pl_run_is_cancelled(run)) {
        int64_t departures = gate->departures, since = pl_now();
        pl_give_up_seat();
        pl_wait_for(&gate->opened, &gate->lock, PL_POLL_INTERVAL);
        /* Those inside have blocked, perhaps on this very input, and the tuner hears nothing. */
        bool stuck = departures == gate->departures && pl_now() - since >= PL_POLL_INTERVAL;
        if (stuck && gauge->tuner.width < gauge->tuner.bounds.widest) {
            gauge->tuner.width++;
            gauge->tuner.width_before = 0;
        }
    }
    pl_gauge_advance(gauge, pl_now());
    gauge->working++;
    if (has_room(gauge)) pl_wake_one(&gate->opened);
    pl_unlock(&gate->lock);
    pl_take_seat();
}

void pl_gate_leave(pl_gate *gate, pl_effort effort) {
    pl_lock(&gate->lock);
    if (effort.rows) pl_gauge_record(&gate->gauge, effort);
    pl_gauge_advance(&gate->gauge, effort.ended);
    gate->gauge.working--;
    gate->departures++;
    pl_wake_one(&gate->opened);
    pl_unlock(&gate->lock);
}

void pl_gate_note_waiting(pl_gate *gate, bool waiting) {
    pl_lock(&gate->lock);
    pl_gauge_advance(&gate->gauge, pl_now());
    gate->gauge.waiting += waiting ? 1 : -1;
    pl_unlock(&gate->lock);
}

int pl_gate_width(pl_gate *gate) {
    pl_lock(&gate->lock);
    int width = pl_tuner_proven_width(&gate->gauge.tuner);
    pl_unlock(&gate->lock);
    return width;
}
