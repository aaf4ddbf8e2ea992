/* A chain of elementwise steps, run in one pass over tiles that stay in the first-level cache.

   Parameters: the number of steps, and for each: loop, its data, its number of operands, three
   operand numbers (the inputs come first, then the steps), and the itemsize of its result. */
#ifndef PL_ELEMENTWISE_H
#define PL_ELEMENTWISE_H

#include "core/view.h"

/* Inputs and steps together. */
enum { PL_MOST_OPERANDS = 48 };
/* Shorter rows are computed whether they are active or not, as skipping would cost more. */
enum { PL_MASKED_ROW_BYTES = 256 };

/* The signature of a NumPy ufunc's inner loop. */
typedef void pl_loop(char **args, const intptr_t *count, const intptr_t *steps, void *data);

/* Loops for what is not a ufunc. They return NULL if there is none. */
pl_loop *pl_cast_loop(int from_kind, int to_kind);
pl_loop *pl_select_loop(int itemsize);
/* `**` on scalars, which NumPy and Python leave to the C library. */
pl_loop *pl_scalar_power_loop(int kind);

#endif
