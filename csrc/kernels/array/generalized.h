/* The inner loop of a generalised ufunc, over a stack of vectors or matrices.

   Inputs: the arrays, whose stacks broadcast to the first one's; which of two loops to run; and the
   size of each core axis. Parameters: the two loops, each with its data; whether an invalid
   operation fails the row; the number of arrays; and for each array and result, the number of its
   core axes and which those are. */
#ifndef PL_GENERALIZED_H
#define PL_GENERALIZED_H

#include "program/kernel.h"

/* As in rules/gufuncs.py. */
enum { PL_GUFUNC_OPERANDS = 8, PL_GUFUNC_CORE_AXES = 24 };

/* False if the row must fall back. */
bool pl_generalized_row(pl_call *call, int64_t row);

#endif
