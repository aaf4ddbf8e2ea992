/* A compact copy of one row, for long storage as in a shuffle buffer. It shares no large buffer. */
#ifndef PL_ROW_H
#define PL_ROW_H

#include "data/builder.h"

typedef struct pl_row pl_row;

/* NULL when memory runs out. */
pl_row *pl_row_detach(const pl_chunk *chunk, int64_t row);
void pl_row_mark_as_cached(const pl_row *row);
pl_row *pl_row_retain(pl_row *row);
void pl_row_release(pl_row *row);
void pl_builder_add_row(pl_builder *builder, const pl_row *row);
/* Replaces the origin, for a row from an earlier run, whose source numbers are not valid here. */
void pl_builder_add_row_from(pl_builder *builder, const pl_row *row, uint64_t origin);

#endif
