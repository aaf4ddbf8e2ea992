#include "scheduler/stopwatch.h"

#include "scheduler/counters.h"

enum { SAMPLE_EVERY = 8 };

static _Thread_local int64_t paused, serial, queued;

pl_stopwatch pl_stopwatch_start(pl_timing timing) {
    return (pl_stopwatch){.timing = timing,
                          .blocks = timing == PL_NATIVE ? pl_thread_blocks() : 0,
                          .cpu = timing == PL_WALL_ONLY ? 0 : pl_thread_cpu(),
                          .paused = paused,
                          .serial = serial,
                          .queued = queued,
                          .began = pl_now()};
}

pl_work_sample pl_stopwatch_read(const pl_stopwatch *watch, int64_t rows) {
    int64_t now = pl_now(), wall = now - watch->began, cpu = wall;
    if (watch->timing == PL_PYTHON) cpu = pl_thread_cpu() - watch->cpu;
    else if (watch->timing == PL_NATIVE && pl_thread_blocks() != watch->blocks)
        cpu = pl_thread_cpu() - watch->cpu + paused - watch->paused;
    return (pl_work_sample){watch->began, now, PL_MIN(cpu, wall), rows};
}

void pl_note_serial_work(int64_t nanoseconds, int64_t waited) {
    serial += nanoseconds + PL_GIL_HANDOFF;
    queued += waited;
}

double pl_stopwatch_serial_share(const pl_stopwatch *watch, pl_work_sample sample) {
    int64_t busy = sample.ended - sample.began - (queued - watch->queued);
    return PL_MIN(1, (double)(serial - watch->serial) / (double)PL_MAX(busy, 1));
}

pl_timing pl_wait_ratio_timing(pl_wait_ratio *ratio) {
    bool is_due = ratio->chunks++ % SAMPLE_EVERY == 0 || ratio->share > 0.1;
    return is_due ? PL_NATIVE : PL_WALL_ONLY;
}

void pl_wait_ratio_record(pl_wait_ratio *ratio, pl_timing timing, pl_work_sample sample) {
    if (timing != PL_NATIVE) return;
    double share = 1 - (double)sample.cpu / (double)PL_MAX(sample.ended - sample.began, 1);
    /* A file may be slow only to open, so a long wait counts for more than a short read. */
    bool is_long = sample.ended - sample.began >= PL_MILLISECOND;
    ratio->share += (share - ratio->share) * (is_long ? 0.6 : 0.05);
}

void pl_await_stage(pl_condition *condition, pl_mutex *mutex, int64_t nanoseconds) {
    pl_counters *counters = pl_current_counters();
    if (counters) pl_switch_counters(NULL);
    int64_t began = pl_now();
    pl_wait_for(condition, mutex, nanoseconds);
    paused += pl_now() - began;
    if (counters) pl_switch_counters(counters);
}
