/* Lets Python compute a kernel's results. */
#ifndef PL_PYTHON_CALL_H
#define PL_PYTHON_CALL_H

#include "kernels/text/strings.h"

/* `call` acts as the kernel: for each active row it sets the results, or falls back. */
typedef struct {
    void (*call)(void *function, pl_call *call);
    void *function;
} pl_row_callback;

#endif
