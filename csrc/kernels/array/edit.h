/* For kernels whose result is input 0 with a part changed. */
#ifndef PL_EDIT_H
#define PL_EDIT_H

#include "program/kernel.h"

/* Before any row: lets the result share the memory of an input that nothing else can see. */
void pl_edit_begin(pl_call *call);

/* Makes `result` a contiguous copy of these rows of input 0, whose items are not yet retained.
   False if the rows were given up. */
bool pl_edit_rows(pl_call *call, int64_t row, int64_t rows, pl_view *result);

#endif
