/* Looks keys up in a table. Inputs: a vector, and contiguous keys of the same dtype. */
#include <stdlib.h>

#include "program/kernel.h"

/* What a search does with a table that is not in order, where each method has its own answer. */
enum { FALL_BACK, HALVE, NARROW };
enum { BATCH = 64, CHECKED_PER_KEY = 16 };

typedef void searcher(int64_t *into, const pl_view *table, const void *keys, int64_t count);

#define AT(TYPE, index) (*(const TYPE *)(data + (index) * step))
/* Whether `a` goes before the key `b`, on each side. A NaN goes after everything. */
#define BEFORE_left(a, b, HAS_NAN) (((a) < (b)) | (HAS_NAN && ((b) != (b)) & ((a) == (a))))
#define BEFORE_right(a, b, HAS_NAN) (!BEFORE_left(b, a, HAS_NAN))
/* The same, for a key that is not a NaN. */
#define BELOW_left <
#define BELOW_right <=

/* `halve` moves a batch of keys in step, so that their loads overlap and nothing branches.
   `narrow` starts each search from the bounds of the one before. */
#define SEARCHERS(KIND, TYPE, HAS_NAN, SIDE) \
    static void halve_##KIND##_##SIDE(int64_t *restrict into, const pl_view *table, \
                                      const void *given, int64_t count) { \
        const char *data = table->data; \
        const TYPE *keys = given; \
        const int64_t step = table->strides[0], size = table->shape[0]; \
        memset(into, 0, (size_t)count * sizeof *into); \
        for (int64_t first = 0; first < count; first += BATCH) \
            for (int64_t left = size, end = PL_MIN(count, first + BATCH); left;) { \
                int64_t half = left / 2, jump = PL_MAX(half, 1); \
                for (int64_t i = first; i < end; i++) { \
                    TYPE middle = AT(TYPE, into[i] + half); \
                    bool is_before = __builtin_expect(HAS_NAN && keys[i] != keys[i], 0) \
                                         ? BEFORE_##SIDE(middle, keys[i], true) \
                                         : middle BELOW_##SIDE keys[i]; \
                    into[i] += -(int64_t)is_before & jump; \
                } \
                left -= jump; \
            } \
    } \
    static void narrow_##KIND##_##SIDE(int64_t *restrict into, const pl_view *table, \
                                       const void *given, int64_t count) { \
        const char *data = table->data; \
        const TYPE *keys = given; \
        const int64_t step = table->strides[0], size = table->shape[0]; \
        for (int64_t i = 0, low = 0, high = size; i < count; into[i++] = low) { \
            if (BEFORE_##SIDE(keys[i - (i > 0)], keys[i], HAS_NAN)) high = size; \
            else low = 0, high = PL_MIN(high + 1, size); \
            while (low < high) { \
                int64_t middle = low + (high - low) / 2; \
                if (BEFORE_##SIDE(AT(TYPE, middle), keys[i], HAS_NAN)) low = middle + 1; \
                else high = middle; \
            } \
        } \
    }
#define DEFINE(KIND, TYPE, HAS_NAN) \
    SEARCHERS(KIND, TYPE, HAS_NAN, left) \
    SEARCHERS(KIND, TYPE, HAS_NAN, right) \
    static bool is_sorted_##KIND(const pl_view *table) { \
        const char *data = table->data; \
        bool is_sorted = true; \
        for (int64_t i = 1, step = table->strides[0]; i < table->shape[0]; i++) \
            is_sorted &= AT(TYPE, i - 1) <= AT(TYPE, i); \
        return is_sorted; \
    }
#define ENTRY(KIND, TYPE, HAS_NAN) \
    [PL_##KIND] = {is_sorted_##KIND, \
                   {halve_##KIND##_left, halve_##KIND##_right}, \
                   {narrow_##KIND##_left, narrow_##KIND##_right}},
/* clang-format off */
#define KINDS(X) \
    X(I32, int32_t, 0) X(U32, uint32_t, 0) X(I64, int64_t, 0) X(U64, uint64_t, 0) \
    X(F32, float, 1) X(F64, double, 1)
/* clang-format on */

KINDS(DEFINE)
static const struct methods {
    bool (*is_sorted)(const pl_view *table);
    searcher *halve[2], *narrow[2];
} methods[] = {KINDS(ENTRY)};

/* For 32-bit and 64-bit numbers. Parameters: whether a key goes to the right of its equals, and
   what to do with a table that is not in order. */
PL_KERNEL(search_sorted) {
    const struct methods *own = methods + call->in[0]->type.kind;
    int64_t side = call->params[0].i, if_unsorted = call->params[1].i;
    bool is_shared = pl_is_uniform(call->in[0]), is_checked = false, halves = if_unsorted == HALVE;
    call->one_shape = !call->in[1]->cells;
    PL_EACH_ROW(call, row) {
        pl_view table = pl_cell(call->in[0], row), keys = pl_cell(call->in[1], row);
        int64_t count = pl_count(keys.shape, 0, call->in[1]->type.rank);
        if (if_unsorted != HALVE && !(is_shared && is_checked)) {
            int64_t searches = pl_product(count, is_shared ? call->rows : 1);
            is_checked = if_unsorted == FALL_BACK || table.shape[0] / CHECKED_PER_KEY < searches;
            halves = is_checked && own->is_sorted(&table);
        }
        int64_t *into =
            halves || if_unsorted == NARROW ? pl_output(call, 0, row, keys.shape) : NULL;
        if (into) (halves ? own->halve : own->narrow)[side](into, &table, keys.data, count);
        else if (call->active[row]) PL_FAIL(call, row, PL_VALUE_ERROR, "the table is not sorted");
    }
}
