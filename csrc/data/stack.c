#include "data/stack.h"

#include <stdlib.h>

#include "data/pad.h"

bool pl_can_stack(const pl_chunk *pieces) {
    for (const pl_chunk *piece = pieces; piece; piece = piece->next) {
        if (!pl_chunk_matches(pieces, piece)) return false;
        for (int i = 0; i < piece->width; i++) {
            const pl_column *column = piece->columns + i;
            if (column->type.kind == PL_OBJECT || column->type.rank == PL_MAX_RANK) return false;
            const int64_t *shape = pl_cell_view(pieces->columns + i, 0)->shape;
            for (int64_t row = 0; row < (column->cells ? piece->rows : 1); row++)
                if (!pl_same_shape(column->type.rank, shape, pl_cell_view(column, row)->shape))
                    return false;
        }
    }
    return true;
}

static bool are_adjacent(const pl_chunk *pieces, int index, int64_t row_bytes) {
    const pl_view *start = &pieces->columns[index].dense;
    const char *expected = start->data;
    for (const pl_chunk *piece = pieces; piece; piece = piece->next) {
        const pl_column *column = piece->columns + index;
        if (column->cells || column->dense.owner != start->owner ||
            column->dense.data != expected || column->row_stride != row_bytes ||
            !pl_is_contiguous(column->type, &column->dense))
            return false;
        expected += piece->rows * row_bytes;
    }
    /* Borrowed memory must be copied at some point, and here that is off the consumer's thread. */
    return !pl_buffer_is_read_only(start->owner);
}

static bool stack_column(pl_column *stacked, const pl_chunk *pieces, int index, int64_t batches,
                         int64_t batch_size) {
    const pl_column *first = pieces->columns + index;
    const int64_t *row_shape = pl_cell_view(first, 0)->shape;
    int64_t row_bytes = pl_bytes(first->type, row_shape), shape[PL_MAX_RANK] = {batch_size};
    for (int axis = 0; axis < first->type.rank; axis++) shape[axis + 1] = row_shape[axis];
    stacked->type.rank++;

    if (are_adjacent(pieces, index, row_bytes)) {
        stacked->dense.data = first->dense.data;
        stacked->dense.owner = pl_retain(first->dense.owner);
        stacked->row_stride = batch_size * row_bytes;
        pl_view_set_shape(&stacked->dense, stacked->type, shape);
        return true;
    }
    if (!pl_column_make_dense(stacked, batches, shape)) return false;
    char *into = stacked->dense.data;
    for (const pl_chunk *piece = pieces; piece;
         into += piece->rows * row_bytes, piece = piece->next) {
        const pl_column *column = piece->columns + index;
        if (!column->cells)
            pl_view_pack(into, column->type, &column->dense, piece->rows, column->row_stride);
        else
            for (int64_t row = 0; row < piece->rows; row++)
                pl_view_pack(into + row * row_bytes, column->type, column->cells + row, 1, 0);
    }
    return true;
}

pl_chunk *pl_stack(const pl_chunk *pieces, int64_t batch_size) {
    int64_t batches = pl_chunk_total_rows(pieces) / batch_size;
    pl_chunk *stacked = pl_chunk_like(pieces, batches);
    if (!stacked) return NULL;
    bool whole = true;
    /* A batch takes the tag of its first row. */
    int64_t batch = 0, row = 0;
    for (const pl_chunk *piece = pieces; piece; row -= piece->rows, piece = piece->next)
        for (; whole && row < piece->rows; row += batch_size)
            whole = pl_chunk_set_tag(stacked, batches, batch++, pl_chunk_tag(piece, row));
    for (int i = 0; whole && i < stacked->width; i++)
        whole = stack_column(stacked->columns + i, pieces, i, batches, batch_size);
    return whole ? stacked : (pl_chunk_free(stacked), NULL);
}

pl_chunk *pl_defer(pl_deferred work) {
    pl_chunk *chunk = pl_chunk_new(NULL, 0, 1);
    if (chunk) chunk->deferred = malloc(sizeof work);
    if (!chunk || !chunk->deferred) return pl_chunk_free(chunk), pl_chunk_free(work.pieces), NULL;
    *chunk->deferred = work;
    return chunk;
}

pl_chunk *pl_complete(pl_chunk *chunk) {
    const pl_deferred *work = chunk->deferred;
    if (!work) return chunk;
    pl_chunk *batch = work->targets
                          ? pl_pad(work->pieces, work->targets, work->open_size, work->fills)
                          : pl_stack(work->pieces, pl_chunk_total_rows(work->pieces));
    pl_chunk_free(chunk);
    return batch;
}

pl_chunk *pl_take_front(pl_chunk **list, int64_t rows) {
    pl_chunk **link = list;
    for (; (*link)->rows < rows; link = &(*link)->next) rows -= (*link)->rows;
    pl_chunk *last = *link, *rest = last->next;
    if (last->rows > rows) {
        pl_chunk *before = pl_chunk_slice(last, 0, rows);
        pl_chunk *after = pl_chunk_slice(last, rows, last->rows - rows);
        if (!before || !after) return pl_chunk_free(before), pl_chunk_free(after), NULL;
        after->next = rest;
        rest = after;
        last->next = NULL;
        pl_chunk_free(last);
        *link = last = before;
    }
    last->next = NULL;
    pl_chunk *front = *list;
    *list = rest;
    return front;
}
