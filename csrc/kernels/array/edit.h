/* For kernels whose result is input 0 with a part changed. */
#ifndef PL_EDIT_H
#define PL_EDIT_H

#include "program/kernel.h"

/* Call before any row. It lets the result reuse the input's memory, if nothing else can see it. */
void pl_edit_begin(pl_call *call);

/* Makes `result` a contiguous copy of these rows of input 0, without retaining their items. False
   if the rows must fall back. */
bool pl_edit_rows(pl_call *call, int64_t row, int64_t rows, pl_view *result);

#endif
