/* A chain of elementwise steps, run in one pass over tiles that stay in the first-level cache.

   Parameters: the number of steps, and for each: loop, its data, its number of operands, three
   operand numbers (the inputs come first, then the steps), the itemsize of its result, and
   which of the loop's results that is. */
#ifndef PL_ELEMENTWISE_H
#define PL_ELEMENTWISE_H

#include "program/kernel.h"

/* The limit on inputs plus steps. */
enum { PL_MOST_OPERANDS = 48 };

/* Loops for what is not a ufunc. They return NULL if there is none. */
pl_loop *pl_cast_loop(int from_kind, int to_kind);
pl_loop *pl_select_loop(int itemsize);
/* All is float32; or x is uint8; or x is uint8, and the result is clipped to uint8. */
typedef enum { PL_OF_FLOATS, PL_OF_BYTES, PL_OF_BYTES_TO_BYTES } pl_arithmetic_types;
enum { PL_ADD, PL_SUBTRACT, PL_MULTIPLY, PL_DIVIDE };
/* Computes (x first a) second b, for two of those operators. A `second` of 4 is none. */
pl_loop *pl_arithmetic_loop(pl_arithmetic_types types, int first, int second);
/* "same_string", or a function of the C library, which Python's `math` and `**` on scalars use. */
pl_loop *pl_named_loop(const char *name);

#endif
