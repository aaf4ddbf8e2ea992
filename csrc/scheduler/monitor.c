#include "scheduler/monitor.h"

/* Python may hand its work to threads that are not ours. */
static int64_t process_cpu(const pl_gauge *gauge) {
    const pl_bounds *bounds = &gauge->tuner.bounds;
    return bounds->is_python && bounds->narrowest < bounds->widest ? pl_process_cpu() : 0;
}

static void open_window(pl_gauge *gauge) {
    gauge->process_cpu = process_cpu(gauge);
    gauge->window = (pl_window){.fewest_held = gauge->held, .most_held = gauge->held};
}

void pl_gauge_start(pl_gauge *gauge, pl_bounds bounds, int width, pl_lesson *lesson) {
    int learnt = lesson->width;
    *gauge = (pl_gauge){.tuner = pl_tuner_start(bounds, learnt ? learnt : width, lesson->depth),
                        .lesson = lesson,
                        .clock = pl_now()};
    open_window(gauge);
}

void pl_gauge_advance(pl_gauge *gauge, int64_t now) {
    pl_window *window = &gauge->window;
    int64_t time = PL_MAX(0, now - gauge->clock);
    gauge->clock += time;
    gauge->was_full |= gauge->full;
    window->elapsed += time;
    window->occupied += time * gauge->working;
    window->full += gauge->full ? time : 0;
    window->starved += gauge->waiting ? time : 0;
    window->ran_dry += gauge->waiting && gauge->was_full ? time : 0;
    window->busiest = PL_MAX(window->busiest, gauge->working);
    window->fewest_held = PL_MIN(window->fewest_held, gauge->held);
    window->most_held = PL_MAX(window->most_held, gauge->held);
}

void pl_gauge_restart(pl_gauge *gauge, int64_t now) {
    gauge->clock = gauge->changed_at = now;
    open_window(gauge);
}

void pl_gauge_record(pl_gauge *gauge, pl_effort effort) {
    pl_tuner *tuner = &gauge->tuner;
    pl_window *window = &gauge->window;
    pl_gauge_advance(gauge, effort.ended);
    window->rows += effort.rows;
    window->cpu += effort.cpu;
    if (effort.began < gauge->changed_at) {
        /* Until a narrowed stage has shed the surplus, it is not what is on trial. */
        if (gauge->working > tuner->width) pl_gauge_restart(gauge, effort.ended);
        return;
    }
    window->chunks++;
    window->fresh_rows += effort.rows;
    window->wall += effort.ended - effort.began;
    if (!pl_window_is_complete(tuner, window)) return;

    int width = tuner->width;
    window->process_cpu = process_cpu(gauge) - gauge->process_cpu;
    pl_tune(tuner, window);
    if (tuner->width != width) gauge->changed_at = gauge->clock;
    if (!tuner->period.elapsed) gauge->was_full = false;
    open_window(gauge);
    int proven = pl_tuner_proven_width(tuner);
    bool is_default = !tuner->bounds.is_python && proven == tuner->bounds.narrowest;
    if (tuner->bounds.narrowest < tuner->bounds.widest)
        gauge->lesson->width = is_default ? 0 : proven;
    if (tuner->bounds.shallowest < tuner->bounds.deepest)
        gauge->lesson->depth = tuner->depth > tuner->bounds.shallowest ? tuner->depth : 0;
}
