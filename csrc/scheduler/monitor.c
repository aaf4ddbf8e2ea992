#include "scheduler/monitor.h"

/* Python may hand its work to threads that are not ours. */
static int64_t process_cpu(const pl_monitor *monitor) {
    const pl_tuning_bounds *bounds = &monitor->tuner.bounds;
    return bounds->is_python && bounds->min_parallelism < bounds->max_parallelism ? pl_process_cpu()
                                                                                  : 0;
}

static void open_window(pl_monitor *monitor) {
    monitor->process_cpu = process_cpu(monitor);
    monitor->window = (pl_window){.fewest_held = monitor->held, .most_held = monitor->held};
}

void pl_monitor_start(pl_monitor *monitor, pl_tuning_bounds bounds, int parallelism,
                      pl_tuning_history *history) {
    int previous = history->parallelism;
    *monitor = (pl_monitor){
        .tuner = pl_tuner_start(bounds, previous ? previous : parallelism, history->depth),
        .history = history,
        .clock = pl_now()};
    open_window(monitor);
}

void pl_monitor_advance(pl_monitor *monitor, int64_t now) {
    pl_window *window = &monitor->window;
    int64_t time = PL_MAX(0, now - monitor->clock);
    monitor->clock += time;
    monitor->was_full |= monitor->full;
    window->elapsed += time;
    window->busy_time += time * monitor->working;
    window->full += monitor->full ? time : 0;
    window->starved += monitor->waiting ? time : 0;
    window->starved_after_full += monitor->waiting && monitor->was_full ? time : 0;
    window->most_active = PL_MAX(window->most_active, monitor->working);
    window->fewest_held = PL_MIN(window->fewest_held, monitor->held);
    window->most_held = PL_MAX(window->most_held, monitor->held);
}

void pl_monitor_restart(pl_monitor *monitor, int64_t now) {
    monitor->clock = monitor->changed_at = now;
    open_window(monitor);
}

void pl_monitor_record(pl_monitor *monitor, pl_work_sample sample) {
    pl_tuner *tuner = &monitor->tuner;
    pl_window *window = &monitor->window;
    pl_monitor_advance(monitor, sample.ended);
    window->rows += sample.rows;
    window->cpu += sample.cpu;
    if (sample.began < monitor->changed_at) {
        /* After a decrease, the trial starts only once the surplus chunks have finished. */
        if (monitor->working > tuner->parallelism) pl_monitor_restart(monitor, sample.ended);
        return;
    }
    window->chunks++;
    window->rows_since_change += sample.rows;
    window->wall += sample.ended - sample.began;
    if (!pl_window_is_complete(tuner, window)) return;

    int parallelism = tuner->parallelism;
    window->process_cpu = process_cpu(monitor) - monitor->process_cpu;
    pl_tune(tuner, window);
    if (tuner->parallelism != parallelism) monitor->changed_at = monitor->clock;
    if (!tuner->period.elapsed) monitor->was_full = false;
    open_window(monitor);
    int confirmed = pl_tuner_confirmed_parallelism(tuner);
    bool is_default = !tuner->bounds.is_python && confirmed == tuner->bounds.min_parallelism;
    if (tuner->bounds.min_parallelism < tuner->bounds.max_parallelism)
        monitor->history->parallelism = is_default ? 0 : confirmed;
    if (tuner->bounds.min_depth < tuner->bounds.max_depth)
        monitor->history->depth = tuner->depth > tuner->bounds.min_depth ? tuner->depth : 0;
}
