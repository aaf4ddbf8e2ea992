/* A fast path for Examples that are rows of a table: the same features in one order, each with one
   number. An entry's place depends on the length of the one before, so two are read in step. */
#ifndef PL_SCALAR_EXAMPLES_H
#define PL_SCALAR_EXAMPLES_H

#include "data/buffer.h"
#include "formats/short_entry.h"

typedef struct {
    pl_short_entry entry;
    bool is_float;
    char *values; /* float32 or int64, one for each row */
} pl_scalar_feature;

/* Stores two records as the rows from `row` on. False, with those rows undefined, unless each has
   exactly these features, in this order. */
bool pl_parse_scalar_examples(const pl_scalar_feature *features, int count, const pl_item *first,
                              const pl_item *second, int64_t row);

#endif
