/* Runs a compiled function over a chunk, in blocks of rows that stay in cache.

   A program is an array of words, written by pipeline/_compiler/codegen/encode.py:

     outputs × (type, the input that it passes through, or -1)
     steps, each one of
       CALL   length kernel inputs results may-overwrite (register)×inputs
              (type register output)×results params
       BRANCH length condition where-the-else-side-starts
       RETURN length (register)×outputs
       RAISE  length
       DROP   length: a filter has rejected the rows
       FREE   length (register)×any: their last use is over
       SWITCH length index cases where-it-ends (start first-own-register end-of-those)×cases
              results (type register)×results handovers (register)×handovers; see handover.h
       YIELD  length (register of the result, register of the value)×results: ends a case

   A type is kind, rank, itemsize and PL_MAX_RANK sizes. The first registers hold the chunk's
   columns, and the next the constants. A result whose `output` is not -1 is written in place. */
#ifndef PL_EXECUTOR_H
#define PL_EXECUTOR_H

#include "program/kernel.h"

enum { PL_CALL, PL_BRANCH, PL_RETURN, PL_RAISE, PL_DROP, PL_FREE, PL_SWITCH, PL_YIELD };
enum { PL_TYPE_WORDS = 3 + PL_MAX_RANK };

/* Sets a column's type and declared shape. Returns whether the shape is fixed. */
static inline bool pl_read_type(pl_column *column, const pl_word *words) {
    column->type = (pl_type){(uint8_t)words[0].i, (uint8_t)words[1].i, (int32_t)words[2].i};
    bool fixed = true;
    for (int axis = 0; axis < column->type.rank; axis++) {
        column->dense.shape[axis] = words[3 + axis].i;
        fixed &= words[3 + axis].i >= 0;
    }
    return fixed;
}

/* A guess at an output's undeclared shape: usually it keeps the shape that it first had. */
typedef struct {
    atomic_int state; /* `shape` is written once, and read only after that */
    int64_t shape[PL_MAX_RANK];
} pl_shape_guess;

typedef struct {
    const pl_word *code;
    const void *layout; /* of the output */
    int inputs, outputs, registers;
    atomic_int block_steps;         /* how many kernels the last block called */
    const pl_chunk *constants;      /* one row */
    pl_shape_guess *guesses;        /* one for each output, zeroed at first */
    struct pl_row_index *row_index; /* or NULL */
    _Atomic int64_t block_rows;     /* the block size that last fitted */
    pl_decode_warning warning;
} pl_program;

/* Allocates `rows` rows of each output with a fixed or guessed shape. NULL if there is none. */
pl_chunk *pl_program_make_target(const pl_program *program, int64_t rows);

/* The fewest rows worth running together. A long program costs much the same for one as for many.
 */
int64_t pl_program_fewest_rows(const pl_program *program);

/* Sets failed[row] for rows that are dropped or fall back to Python; their cells are undefined.
   Consumes `target`, which may be NULL. Returns NULL when memory runs out. Loops end, and fail
   their rows, once `run` is stopped; it may be NULL. */
pl_chunk *pl_program_run(pl_program *program, const pl_chunk *input, const uint64_t *keys,
                         pl_chunk *target, uint8_t *failed, pl_error *error, struct pl_run *run);

#endif
