#include "data/pad.h"

#include <string.h>

#include "data/strided_copy.h"

enum { ROWS_AHEAD = 4 };

/* Sets the padded shape of one leaf. False if some row is larger. */
static bool measure(const pl_chunk *pieces, int leaf, const int64_t *target, int64_t open_size,
                    int64_t *shape) {
    int rank = pieces->columns[leaf].type.rank;
    if (target[0] >= 0 && target[0] != rank) return false;
    for (int axis = 0; axis < rank; axis++) {
        int64_t longest = 0, wanted = target[1 + axis] < 0 ? open_size : target[1 + axis];
        for (const pl_chunk *piece = pieces; piece; piece = piece->next)
            for (int64_t row = 0; row < piece->rows; row++)
                longest = PL_MAX(longest, pl_cell_view(piece->columns + leaf, row)->shape[axis]);
        if (wanted >= 0 && longest > wanted) return false;
        shape[axis] = PL_MAX(longest, wanted);
    }
    return true;
}

bool pl_can_pad(const pl_chunk *pieces, const int64_t *targets, int64_t open_size) {
    for (const pl_chunk *piece = pieces; piece; piece = piece->next)
        if (!pl_chunk_matches(pieces, piece)) return false;
    for (int i = 0; i < pieces->width; i++) {
        pl_type type = pieces->columns[i].type;
        int64_t shape[PL_MAX_RANK];
        if (type.kind == PL_OBJECT || type.rank == PL_MAX_RANK ||
            !measure(pieces, i, targets + i * PL_TARGET_WORDS, open_size, shape))
            return false;
    }
    return true;
}

void pl_fill(char *into, const pl_column *scalar, int64_t count) {
    if (!count) return;
    int64_t itemsize = scalar->type.itemsize;
    pl_choose_line_copier(itemsize, 0)(into, scalar->dense.data, count, 0, itemsize);
    pl_retain_items(into, scalar->type, NULL, count);
}

/* `padded` describes the batch, so its axes are one further on than the cell's. */
static void copy_padded(char *into, const pl_view *padded, const char *from, const pl_view *cell,
                        int axis, pl_type type, const pl_column *fill) {
    int64_t count = cell->shape[axis], stride = padded->strides[axis + 1];
    if (axis + 1 < type.rank) {
        for (int64_t i = 0; i < count; i++)
            copy_padded(into + i * stride, padded, from + i * cell->strides[axis], cell, axis + 1,
                        type, fill);
    } else if (cell->strides[axis] == type.itemsize && !pl_holds_items(type)) {
        memcpy(into, from, (size_t)(count * stride));
    } else {
        pl_view_pack(into, fill->type, &(pl_view){.data = (char *)from}, count,
                     cell->strides[axis]);
    }
    pl_fill(into + count * stride, fill,
            (padded->shape[axis + 1] - count) * stride / type.itemsize);
}

pl_chunk *pl_pad(const pl_chunk *pieces, const int64_t *targets, int64_t open_size,
                 const pl_chunk *fills) {
    pl_chunk *batch = pl_chunk_like(pieces, 1);
    if (!batch) return NULL;
    batch->first = pl_chunk_tag(pieces, 0);
    for (int i = 0; i < batch->width; i++) {
        pl_column *padded = batch->columns + i;
        int64_t shape[PL_MAX_RANK] = {pl_chunk_total_rows(pieces)};
        measure(pieces, i, targets + i * PL_TARGET_WORDS, open_size, shape + 1);
        padded->type.rank++;
        if (!pl_column_make_dense(padded, 1, shape)) return pl_chunk_free(batch), NULL;
        char *into = padded->dense.data;
        for (const pl_chunk *piece = pieces; piece; piece = piece->next) {
            const pl_column *column = piece->columns + i;
            if (!column->type.rank && !column->cells) {
                pl_view_pack(into, column->type, &column->dense, piece->rows, column->row_stride);
                into += piece->rows * column->type.itemsize;
                continue;
            }
            for (int64_t row = 0; row < piece->rows; row++, into += padded->dense.strides[0]) {
                pl_prefetch_cell(column, row + ROWS_AHEAD);
                if (column->type.rank)
                    copy_padded(into, &padded->dense, pl_cell_data(column, row),
                                pl_cell_view(column, row), 0, column->type, fills->columns + i);
                else pl_view_pack(into, column->type, column->cells + row, 1, 0);
            }
        }
    }
    return batch;
}
