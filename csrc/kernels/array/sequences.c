/* Vectors that count. */
#include "base/cpu.h"
#include "program/kernel.h"

/* Returns the int64s in [0, input). */
PL_KERNEL(count_up) {
    PL_EACH_ROW(call, row) {
        int64_t count = PL_MAX(0, pl_input_int(call, 0, row));
        int64_t *into = pl_output(call, 0, row, &count);
        for (int64_t i = 0; into && i < count; i++) into[i] = i;
    }
}

/* Positions convert to floats in vectors only while they have 32 bits. */
#define PROGRESSION(TYPE) \
    { \
        TYPE *restrict values = into, a = *(const TYPE *)first, b = *(const TYPE *)second; \
        int32_t narrow = (int32_t)PL_MIN(count, INT32_MAX); \
        for (int32_t i = 0; i < narrow; i++) values[i] = a + (TYPE)i * (b - a); \
        for (int64_t i = narrow; i < count; i++) values[i] = a + (TYPE)i * (b - a); \
        if (count > 0) values[0] = a; \
        if (count > 1) values[1] = b; \
    }

PL_INLINE void progress(void *into, int64_t count, const void *first, const void *second,
                        int kind) {
    if (kind == PL_F32) PROGRESSION(float)
    else if (kind == PL_F64) PROGRESSION(double)
    else PROGRESSION(uint64_t)
}
PL_DEFINE_VARIANTS(progress,
                   (void *into, int64_t count, const void *first, const void *second, int kind),
                   (into, count, first, second, kind))

/* Evenly spaced int64s, float32s or float64s, as `np.arange` rounds them. Inputs: their number,
   and the first two. */
PL_KERNEL(progression) {
    PL_EACH_ROW(call, row) {
        int64_t count = PL_MAX(0, pl_input_int(call, 0, row));
        void *into = pl_output(call, 0, row, &count);
        if (into)
            PL_DISPATCH(progress)(into, count, pl_cell_data(call->in[1], row),
                                  pl_cell_data(call->in[2], row), call->out[0]->type.kind);
    }
}

/* Each position, as many times as the contiguous int64 counts say. */
PL_KERNEL(repeat_positions) {
    enum { BLIND = 4 }; /* always written, so that small counts need no branch */
    PL_EACH_ROW(call, row) {
        const int64_t *counts = (const int64_t *)pl_cell_data(call->in[0], row);
        int64_t size = pl_cell_view(call->in[0], row)->shape[0], total = 0;
        bool is_wrong = false;
        for (int64_t i = 0; i < size; i++)
            is_wrong |= (counts[i] < 0) | __builtin_add_overflow(total, counts[i], &total);
        if (is_wrong) PL_FAIL(call, row, PL_VALUE_ERROR, "a count is negative, or too large");
        int64_t *into = is_wrong ? NULL : pl_output(call, 0, row, &total);
        for (int64_t i = 0, done = 0; into && i < size; done += counts[i++]) {
            int64_t written = total - done >= BLIND ? BLIND : 0;
            for (int j = 0; written && j < BLIND; j++) into[done + j] = i;
            for (; written < counts[i]; written++) into[done + written] = i;
        }
    }
}
