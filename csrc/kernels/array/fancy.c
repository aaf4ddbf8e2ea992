/* Advanced indexing. The index arrays apply to consecutive axes; the first is parameter 0. */
#include <stdlib.h>

#include "base/cpu.h"
#include "data/strided_copy.h"
#include "data/byte_table.h"
#include "kernels/array/edit.h"
#include "kernels/array/index.h"

/* The offsets that one row's indices select, and the shape of the selection. */
typedef struct {
    pl_call *call;
    int first_input, lead, tail; /* `tail` is the first axis after those indexed */
    int rank;
    int64_t shape[PL_MAX_RANK], count;
    int64_t *offsets; /* in bytes */
    char *packed;     /* scratch, after the offsets */
    size_t capacity;
} selection;

static selection selection_for(pl_call *call, int first_input) {
    int lead = (int)call->params[0].i;
    return (selection){.call = call,
                       .first_input = first_input,
                       .lead = lead,
                       .tail = lead + call->inputs - first_input};
}

static bool reserve(selection *p, int64_t packed_bytes) {
    int64_t offset_bytes = pl_product(p->count, sizeof(int64_t));
    size_t needed = (size_t)offset_bytes + (size_t)PL_MAX(offset_bytes, packed_bytes);
    if (needed >= p->capacity) {
        free(p->offsets);
        p->offsets = needed < SIZE_MAX / 4 ? malloc(2 * needed + 1) : NULL;
        p->capacity = p->offsets ? 2 * needed + 1 : 0;
        if (!p->offsets) return pl_error_no_memory(p->call->error), false;
    }
    p->packed = (char *)(p->offsets + p->count);
    return true;
}

static bool measure(selection *p, int64_t row, const pl_view *array) {
    const pl_call *call = p->call;
    int index_rank = 0, tail_rank = call->in[0]->type.rank - p->tail;
    for (int i = p->first_input; i < call->inputs; i++)
        index_rank = PL_MAX(index_rank, call->in[i]->type.rank);
    int64_t *chosen = p->shape + p->lead;
    for (int axis = 0; axis < index_rank; axis++) chosen[axis] = 1;
    for (int i = p->first_input; i < call->inputs; i++)
        if (!pl_join_shapes(chosen, index_rank, pl_cell_view(call->in[i], row)->shape,
                            call->in[i]->type.rank))
            return pl_error_set(call->error, PL_INDEX_ERROR, "the indices do not broadcast");
    memcpy(p->shape, array->shape, (size_t)p->lead * sizeof(int64_t));
    memcpy(chosen + index_rank, array->shape + p->tail, (size_t)tail_rank * sizeof(int64_t));
    p->rank = p->lead + index_rank + tail_rank;
    p->count = pl_count(chosen, 0, index_rank);
    return true;
}

static bool locate(selection *p, int64_t row, const pl_view *array) {
    const pl_call *call = p->call;
    int index_rank = p->rank - p->lead - (call->in[0]->type.rank - p->tail);
    int64_t *restrict offsets = p->offsets, *indices = (int64_t *)p->packed, count = p->count;
    memset(offsets, 0, (size_t)count * sizeof *offsets);
    for (int i = p->first_input, axis = p->lead; i < call->inputs; i++, axis++) {
        pl_view index = pl_cell(call->in[i], row);
        pl_view_broadcast(&index, call->in[i]->type.rank, index_rank, p->shape + p->lead);
        pl_pack(p->packed, index.data, index_rank, index.shape, index.strides, sizeof(int64_t));
        int64_t size = array->shape[axis], stride = array->strides[axis];
        /* NumPy checks an integer even if it chooses nothing. */
        if (!call->in[i]->type.rank &&
            !pl_wrap_index(&(int64_t){pl_input_int(call, i, row)}, size, call->error))
            return false;
        for (int64_t k = 0; k < count; k++) {
            if ((uint64_t)indices[k] >= (uint64_t)size &&
                !pl_wrap_index(indices + k, size, call->error))
                return false;
            offsets[k] += indices[k] * stride;
        }
    }
    return true;
}

/* Moves the chosen parts of `array` to `packed`, or with `writing` from it. Returns its end. */
static char *transfer(const selection *p, const pl_view *array, char *data, int axis, char *packed,
                      bool writing) {
    if (axis < p->lead) {
        for (int64_t i = 0; i < array->shape[axis]; i++)
            packed = transfer(p, array, data + i * array->strides[axis], axis + 1, packed, writing);
        return packed;
    }
    pl_type type = p->call->in[0]->type;
    const int64_t *shape = array->shape + p->tail, *strides = array->strides + p->tail;
    const int64_t *offsets = p->offsets, count = p->count;
    int64_t unit = type.itemsize;
    bool contiguous = true;
    for (int i = type.rank - p->tail; i--; unit *= shape[i])
        contiguous &= shape[i] == 1 || strides[i] == unit;
#define READ(UNIT) \
    for (int64_t k = 0; k < count; k++) memcpy(packed + k * unit, data + offsets[k], UNIT)
#define WRITE(UNIT) \
    for (int64_t k = 0; k < count; k++) memcpy(data + offsets[k], packed + k * unit, UNIT)
    if (writing) {
        PL_FOR_UNIT(unit, WRITE)
    } else if (contiguous) {
        PL_FOR_UNIT(unit, READ)
    } else {
        for (int64_t k = 0; k < count; k++)
            pl_pack(packed + k * unit, data + offsets[k], type.rank - p->tail, shape, strides,
                    type.itemsize);
    }
    return packed + count * unit;
}

/* The size of what each index selects, if that is contiguous, and one contiguous index array is for
   the first axis. Otherwise 0. Such an index needs no table of offsets. */
static int64_t direct_unit(const selection *p, int64_t row, pl_view array) {
    const pl_column *index = p->call->in[p->first_input];
    pl_type type = p->call->in[0]->type;
    array.shape[0] = 1;
    bool is_direct = p->tail == 1 && !pl_holds_items(type) && pl_is_contiguous(type, &array) &&
                     pl_is_contiguous(index->type, pl_cell_view(index, row));
    return is_direct ? pl_bytes(type, array.shape) : 0;
}

/* Moves between `array` and `items`, which lie `step` bytes apart. */
PL_INLINE bool transfer_directly(const selection *p, int64_t row, const pl_view *array,
                                 int64_t unit, char *items, int64_t step, bool writing,
                                 bool by_bytes) {
    const void *indices = pl_cell_data(p->call->in[p->first_input], row);
    const int64_t size = array->shape[0], stride = array->strides[0], count = p->count;
    char *data = array->data;
#define MOVE(UNIT) \
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < count; k++, items += step) { \
        int64_t at = by_bytes ? ((const uint8_t *)indices)[k] : ((const int64_t *)indices)[k]; \
        if (__builtin_expect((uint64_t)at >= (uint64_t)size, 0)) { \
            if (!pl_wrap_index(&(int64_t){at}, size, p->call->error)) return false; \
            at += size; \
        } \
        memcpy(writing ? data + at * stride : items, writing ? items : data + at * stride, UNIT); \
    }
    PL_FOR_UNIT(unit, MOVE)
    return true;
}

/* For a contiguous table that every byte is an index of. */
static void look_up_bytes(char *restrict into, const uint8_t *restrict indices, int64_t count,
                          const char *restrict table, int64_t unit) {
#define LOOK_UP(UNIT) \
    _Pragma("GCC unroll 8") for (int64_t k = 0; k < count; k++) \
        memcpy(into + k * (UNIT), table + indices[k] * (UNIT), UNIT)
    if (unit == 1) pl_map_bytes((uint8_t *)into, indices, count, (const uint8_t *)table);
    else if (unit == 4) pl_map_bytes_to_words(into, indices, count, table);
    else PL_FOR_UNIT(unit, LOOK_UP)
}

static bool gather(selection *p, int64_t row) {
    pl_view array = pl_cell(p->call->in[0], row);
    int64_t unit = direct_unit(p, row, array);
    if (!measure(p, row, &array) || (!unit && !(reserve(p, 0) && locate(p, row, &array))))
        return false;
    char *into = pl_output(p->call, 0, row, p->shape);
    if (!into) return false;
    bool by_bytes = unit && p->call->in[1]->type.kind == PL_U8;
    if (by_bytes && array.shape[0] >= 256 && array.strides[0] == unit) {
        look_up_bytes(into, (uint8_t *)pl_cell_data(p->call->in[1], row), p->count, array.data,
                      unit);
        return true;
    }
    if (by_bytes) return transfer_directly(p, row, &array, unit, into, unit, false, true);
    if (unit) return transfer_directly(p, row, &array, unit, into, unit, false, false);
    transfer(p, &array, array.data, 0, into, false);
    pl_retain_items(into, p->call->out[0]->type, p->shape, 1);
    return true;
}

/* Inputs: the array, then int64 indices. A vector of numbers may take contiguous uint8 ones. */
PL_KERNEL(gather) {
    selection p = selection_for(call, 1);
    call->one_shape = true;
    for (int i = 0; i < call->inputs; i++) call->one_shape &= !call->in[i]->cells;
    PL_EACH_ROW(call, row)
        if (!gather(&p, row)) pl_fall_back(call, row);
    free(p.offsets);
}

static bool scatter(selection *p, int64_t row) {
    pl_call *call = p->call;
    pl_type type = call->in[0]->type;
    pl_view result = pl_cell(call->in[0], row), value = pl_cell(call->in[1], row);
    pl_view_set_shape(&result, type, result.shape);
    if (!measure(p, row, &result)) return false;
    if (!pl_view_broadcast(&value, call->in[1]->type.rank, p->rank, p->shape))
        return pl_error_set(call->error, PL_VALUE_ERROR, "the value does not fit the index");
    int64_t unit = direct_unit(p, row, result);
    pl_type value_type = {type.kind, (uint8_t)p->rank, type.itemsize};
    bool repeats = !call->in[1]->type.rank && unit == type.itemsize;
    if (unit && (repeats || pl_is_contiguous(value_type, &value)))
        return pl_edit_rows(call, row, 1, &result) &&
               transfer_directly(p, row, &result, unit, value.data, repeats ? 0 : unit, true,
                                 false);
    if (!reserve(p, pl_product(pl_count(p->shape, 0, p->rank), type.itemsize)) ||
        !locate(p, row, &result) || !pl_edit_rows(call, row, 1, &result))
        return false;
    pl_pack(p->packed, value.data, p->rank, value.shape, value.strides, type.itemsize);
    transfer(p, &result, result.data, 0, p->packed, true);
    pl_retain_items(result.data, type, result.shape, 1);
    return true;
}

/* `array[indices] = value`, where the last of a repeated index wins. Inputs: the array, the value,
   then int64 indices. */
PL_KERNEL(scatter) {
    selection p = selection_for(call, 2);
    pl_edit_begin(call);
    PL_EACH_ROW(call, row)
        if (!scatter(&p, row)) pl_fall_back(call, row);
    free(p.offsets);
}
