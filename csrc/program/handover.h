/* Passes an array to the cases of a switch that is the last to read it, so that they can write to
   it in place. That is safe since each case has its own rows. */
#ifndef PL_HANDOVER_H
#define PL_HANDOVER_H

#include "program/kernel.h"

enum { PL_MOST_HANDOVERS = 8 };

typedef struct {
    pl_column *source; /* the register that the cases read */
    pl_column array;   /* what that held before the switch */
    bool is_reserved;  /* whether its reference is discounted; see pl_buffer_is_private */
    pl_column *result; /* the result that some cases gave the array as, or NULL */
    uint64_t cases;    /* a bit for each of those */
} pl_handover;

/* Empties the register. */
void pl_handover_begin(pl_handover *handover, pl_column *source);
/* Sets the register's active rows, for one case. */
void pl_handover_enter(pl_handover *handover, pl_call *call);
/* True if `value` is still the array's own memory. Then the case need not store it in `result`. */
bool pl_handover_keep(pl_handover *handover, pl_column *result, const pl_column *value,
                      int64_t case_number);
/* Whether a row that chose this case has yet to be stored. */
static inline bool pl_handover_kept(const pl_handover *handover, int64_t case_number) {
    return (uint64_t)case_number < 64 && handover->cases >> case_number & 1;
}
void pl_handover_end(pl_handover *handover);

#endif
