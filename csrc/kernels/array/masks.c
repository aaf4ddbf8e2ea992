/* Boolean indexing. Masks are contiguous, and cover the first axes of a contiguous array. */
#include "base/cpu.h"
#include "data/strided_copy.h"
#include "kernels/array/edit.h"

enum { WORD = 8, LARGEST_UNIT_MOVED_BLINDLY = 16 };
#define ALL_SET UINT64_C(0x0101010101010101)

PL_INLINE void count_set(const char *mask, int64_t size, int64_t *count) {
    int64_t total = 0;
    for (int64_t first = 0; first < size; first += 224) {
        uint8_t partial = 0;
        for (int64_t i = first; i < PL_MIN(size, first + 224); i++) partial += mask[i] != 0;
        total += partial;
    }
    *count = total;
}
PL_DEFINE_VARIANTS(count_set, (const char *mask, int64_t size, int64_t *count), (mask, size, count))

static inline int64_t skip_zeros(const char *mask, int64_t at, int64_t size) {
    for (uint64_t a, b, c, d; size - at >= 4 * WORD; at += 4 * WORD) {
        memcpy(&a, mask + at, WORD), memcpy(&b, mask + at + WORD, WORD);
        memcpy(&c, mask + at + 2 * WORD, WORD), memcpy(&d, mask + at + 3 * WORD, WORD);
        if (a | b | c | d) return at + WORD * (!a + !(a | b) + !(a | b | c));
    }
    return at;
}

/* Moves `found` over the set positions `i` below `size`, of which there are `count`. ONE handles a
   position, and EIGHT a word of them. BLINDLY stands in for ONE, set or not, to spare a branch. */
#define SCAN(ONE, EIGHT, BLINDLY, MAY_BE_BLIND) \
    for (int64_t i = 0; i < size && found < count;) { \
        uint64_t word = 1; \
        if (size - i >= WORD) memcpy(&word, mask + i, WORD); \
        if (!word) { \
            i = skip_zeros(mask, i + WORD, size); \
        } else if (word == ALL_SET) { \
            EIGHT; \
            i += WORD, found += WORD; \
        } else if (MAY_BE_BLIND && size - i >= WORD && count - found >= WORD) { \
            for (int lane = 0; lane < WORD; lane++, found += mask[i++] != 0) BLINDLY; \
        } else { \
            for (int64_t end = PL_MIN(size, i + WORD); i < end; i++) \
                if (mask[i]) ONE, found++; \
        } \
    }

/* Input: a mask. One result for each axis. */
PL_KERNEL(nonzero) {
    int last = call->outputs - 1;
    PL_EACH_ROW(call, row) {
        const int64_t *shape = pl_cell_view(call->in[0], row)->shape, size = shape[last];
        const char *restrict mask = pl_cell_data(call->in[0], row);
        int64_t total, at[PL_MAX_RANK] = {0}, *into[PL_MAX_RANK];
        PL_DISPATCH(count_set)(mask, pl_count(shape, 0, last + 1), &total);
        for (int axis = 0; axis <= last; axis++) into[axis] = pl_output(call, axis, row, &total);
        int64_t *restrict columns = into[last];
        for (int64_t found = 0, count = call->active[row] ? total : 0; found < count;
             mask += size) {
            int64_t before = found;
            SCAN(columns[found] = i, for (int j = 0; j < WORD; j++) columns[found + j] = i + j,
                 columns[found] = i, true)
            for (int axis = 0; axis < last; axis++)
                for (int64_t k = before, position = at[axis]; k < found; k++)
                    into[axis][k] = position;
            for (int axis = last; axis-- && ++at[axis] == shape[axis];) at[axis] = 0;
        }
    }
}

/* What a row's mask selects: `shape` is their number, and then the shape of each. */
typedef struct {
    const char *mask;
    int rank;
    int64_t size, unit, shape[PL_MAX_RANK];
} selection;

static bool measure(selection *s, pl_call *call, int64_t row) {
    const pl_column *masks = call->in[call->inputs - 1];
    const int64_t *shape = pl_cell_view(call->in[0], row)->shape;
    pl_type type = call->in[0]->type;
    int covered = masks->type.rank;
    if (!pl_same_shape(covered, shape, pl_cell_view(masks, row)->shape))
        return pl_error_set(call->error, PL_INDEX_ERROR, "the mask does not fit the array");
    s->mask = pl_cell_data(masks, row);
    s->size = pl_count(shape, 0, covered);
    s->unit = pl_count(shape, covered, type.rank) * type.itemsize;
    s->rank = 1 + type.rank - covered;
    PL_DISPATCH(count_set)(s->mask, s->size, s->shape);
    memcpy(s->shape + 1, shape + covered, (size_t)(s->rank - 1) * sizeof *shape);
    return true;
}

static bool compress(pl_call *call, int64_t row) {
    selection s;
    char *restrict into = measure(&s, call, row) ? pl_output(call, 0, row, s.shape) : NULL;
    if (!into) return false;
    const char *restrict mask = s.mask, *restrict from = pl_cell_data(call->in[0], row);
    int64_t size = s.size, count = s.shape[0], found = 0;
#define READ(UNIT, COUNT) memcpy(into + found * UNIT, from + i * UNIT, COUNT * UNIT)
#define COMPRESS(UNIT) \
    SCAN(READ(UNIT, 1), READ(UNIT, WORD), READ(UNIT, 1), UNIT <= LARGEST_UNIT_MOVED_BLINDLY)
    PL_FOR_UNIT(s.unit, COMPRESS)
    return true;
}

/* `array[mask]`. Inputs: those two. */
PL_KERNEL(compress) {
    PL_EACH_ROW(call, row)
        if (!compress(call, row)) pl_fall_back(call, row);
}

static bool place(pl_call *call, int64_t row) {
    selection s;
    pl_view value = pl_cell(call->in[1], row), result;
    if (!measure(&s, call, row)) return false;
    if (!pl_view_broadcast(&value, call->in[1]->type.rank, s.rank, s.shape))
        return pl_error_set(call->error, PL_VALUE_ERROR, "the value does not fit the index");
    pl_type type = call->in[0]->type;
    type.rank = (uint8_t)s.rank;
    const int64_t step = value.strides[0] ? s.unit : 0, size = s.size, count = s.shape[0];
    if (!step) value.shape[0] = PL_MIN(count, 1);
    pl_view packed = {.data = value.data};
    if (!pl_is_contiguous(type, &value) && !pl_view_copy(&packed, type, &value))
        return pl_error_no_memory(call->error), false;
    bool done = pl_edit_rows(call, row, 1, &result);
    const char *mask = s.mask, *from = packed.data;
    char *into = result.data, discarded[LARGEST_UNIT_MOVED_BLINDLY];
    int64_t found = done ? 0 : count;
#define WRITE(INTO, AT, UNIT) memcpy(INTO, from + (AT) * step, UNIT)
#define PLACE(UNIT) \
    SCAN(WRITE(into + i * UNIT, found, UNIT), \
         if (step) WRITE(into + i * UNIT, found, WORD * UNIT); \
         else for (int j = 0; j < WORD; j++) WRITE(into + (i + j) * UNIT, 0, UNIT), \
         WRITE(((char *[]){discarded, into + i * UNIT})[mask[i] != 0], found, UNIT), \
         UNIT <= LARGEST_UNIT_MOVED_BLINDLY)
    PL_FOR_UNIT(s.unit, PLACE)
    pl_release(packed.owner);
    return done;
}

/* `array[mask] = value`. Inputs: the array, which may be strided, the value and the mask. */
PL_KERNEL(place) {
    pl_edit_begin(call);
    PL_EACH_ROW(call, row)
        if (!place(call, row)) pl_fall_back(call, row);
}
