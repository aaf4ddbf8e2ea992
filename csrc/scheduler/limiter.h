/* Limits how many of an interleave's inputs run Python at once. */
#ifndef PL_LIMITER_H
#define PL_LIMITER_H

#include "scheduler/monitor.h"
#include "scheduler/run.h"

typedef struct {
    pl_mutex lock; /* guards the rest */
    pl_condition opened;
    pl_gauge gauge;
    int64_t departures;
} pl_gate;

/* Unless it has learnt otherwise, it starts at its widest. */
void pl_gate_init(pl_gate *gate, pl_bounds bounds, pl_lesson *lesson);
void pl_gate_destroy(pl_gate *gate);
/* Waits for a turn, or for the run to be cancelled. */
void pl_gate_enter(pl_gate *gate, pl_run *run);
void pl_gate_leave(pl_gate *gate, pl_effort effort);
/* The consumer begins, or ceases, to wait for one of the inputs. */
void pl_gate_note_waiting(pl_gate *gate, bool waiting);
int pl_gate_width(pl_gate *gate);

#endif
