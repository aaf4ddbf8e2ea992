/* A list comprehension. Another program runs once, on the items of all rows together, and gives one
   value for each item or drops it. A row whose values differ in shape is left to Python.

   Inputs: vectors of one length, and then values that every item of a row may read. Parameters: the
   program, the number of vectors, and the result's shape, with 0 for an unknown size. */
#include <stdlib.h>

#include "program/executor.h"

typedef struct {
    pl_call *call;
    int first; /* the first vector among the inputs, which is 1 if the items draw */
    int64_t total;
} mapping;

static int64_t length_of(const mapping *m, int64_t row) {
    return pl_cell_view(m->call->in[m->first], row)->shape[0];
}

/* Packs one scalar for each item. Strings stay borrowed, as the inputs outlive the column. */
static bool pack_scalars(const mapping *m, pl_column *column, const pl_column *from) {
    int64_t unit = column->row_stride = column->type.itemsize;
    if (!(column->dense.owner = pl_buffer_new((size_t)pl_product(m->total, unit)))) return false;
    char *into = column->dense.data = column->dense.owner->data;
    PL_EACH_ROW(m->call, row) {
        int64_t count = length_of(m, row);
        int64_t stride = from->type.rank ? pl_cell_view(from, row)->strides[0] : 0;
        pl_pack(into, pl_cell_data(from, row), 1, &count, &stride, unit);
        into += count * unit;
    }
    return true;
}

static bool repeat_arrays(const mapping *m, pl_column *column, const pl_column *from) {
    if (!pl_column_make_ragged(column, m->total)) return false;
    pl_view *into = column->cells;
    PL_EACH_ROW(m->call, row)
        for (int64_t i = length_of(m, row); i--;) *into++ = pl_cell(from, row);
    pl_column_retain_cells(column);
    return true;
}

/* Each item gets its row's id, and in the first column the number of its first draw. */
static bool number_draws(const mapping *m, pl_chunk *items) {
    const pl_call *call = m->call;
    int64_t *draws = (int64_t *)items->columns->dense.data, at = 0;
    PL_EACH_ROW(call, row) {
        pl_tag tag = pl_chunk_tag(call->chunk, call->first_row + row);
        for (int64_t i = 0; i < length_of(m, row); i++, at++) {
            draws[at] += call->params[1].i + i * call->params[PL_DRAW_PARAMS].i;
            if (!pl_chunk_set_tag(items, m->total, at, tag)) return false;
        }
    }
    return true;
}

static pl_chunk *items_of(const mapping *m, int64_t vectors) {
    pl_chunk *items = pl_chunk_new(NULL, m->call->inputs, m->total);
    bool whole = items;
    for (int i = 0; whole && i < m->call->inputs; i++) {
        pl_column *column = items->columns + i;
        column->type = m->call->in[i]->type;
        if (i >= m->first && i < m->first + vectors) column->type.rank = 0;
        whole = (column->type.rank ? repeat_arrays : pack_scalars)(m, column, m->call->in[i]);
    }
    return whole && (!m->first || number_draws(m, items)) ? items : (pl_chunk_free(items), NULL);
}

/* Gives a row those of its `count` results, from `first` on, that were not dropped. */
static void collect(pl_call *call, int64_t row, const pl_chunk *results, const uint8_t *failed,
                    int64_t first, int64_t count, const pl_word *declared) {
    pl_type type = call->out[0]->type;
    int64_t shape[PL_MAX_RANK] = {0};
    for (int64_t i = first; i < first + count; i++) {
        if (failed[i] == PL_DROPPED) continue;
        const int64_t *own = failed[i] ? NULL : pl_cell_view(results->columns, i)->shape;
        if (!own || (shape[0] && !pl_same_shape(type.rank - 1, shape + 1, own))) {
            pl_fall_back(call, row);
            return;
        }
        if (!shape[0]++) memcpy(shape + 1, own, (size_t)(type.rank - 1) * sizeof *own);
    }
    for (int axis = 1; !shape[0] && axis < type.rank; axis++) shape[axis] = declared[axis].i;
    char *into = pl_output(call, 0, row, shape);
    int64_t bytes = pl_count(shape, 1, type.rank) * type.itemsize;
    bool is_text = type.rank == 1 && pl_holds_items(type);
    char *next = into;
    for (int64_t i = first; into && i < first + count; i++) {
        if (failed[i]) continue;
        const pl_column *result = results->columns;
        if (is_text) memcpy(next, pl_cell_data(result, i), sizeof(pl_item));
        else if (type.rank == 1 && bytes == 8) memcpy(next, pl_cell_data(result, i), 8);
        else pl_view_pack(next, result->type, (pl_view[]){pl_cell(result, i)}, 1, 0);
        next += bytes;
    }
    if (into && is_text) pl_retain_items(into, type, shape, 1);
}

static void map_items(mapping *m, const pl_word *params, const uint64_t *keys) {
    pl_call *call = m->call;
    PL_EACH_ROW(call, row) m->total += PL_MIN(length_of(m, row), INT64_MAX - m->total);
    call->allocated += PL_MIN(m->total, PL_MOST_BLOCK_BYTES) * (int64_t)sizeof(pl_item);
    if (pl_block_is_too_large(call)) return;
    pl_chunk *items = m->total ? items_of(m, params[1].i) : NULL, *results = NULL;
    uint8_t *failed = items ? malloc((size_t)m->total) : NULL;
    if (failed)
        results = pl_program_run((pl_program *)(uintptr_t)params[0].i, items, keys, NULL, failed,
                                 call->error, call->run);
    if (m->total && !results) pl_fall_back_all_for_memory(call);
    int64_t first = 0;
    PL_EACH_ROW(call, row) {
        collect(call, row, results, failed, first, length_of(m, row), params + 2);
        first += length_of(m, row);
    }
    pl_chunk_free(results), pl_chunk_free(items), free(failed);
}

PL_KERNEL(map_items) { map_items(&(mapping){call, 0, 0}, call->params, call->keys); }

/* A random kernel's input and parameters come first, and then the draws for each item. */
PL_KERNEL(map_items_drawing) {
    map_items(&(mapping){call, PL_DRAW_INPUTS, 0}, call->params + PL_DRAW_PARAMS + 1,
              call->keys + call->params[0].i);
}
