/* The values that each line would have at the given ranks if it were sorted, with NaNs last.

   Inputs: contiguous lines; and contiguous int64 ranks, one vector for all lines or one for each.
 */
#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "program/kernel.h"

enum { LONGEST_SORTED = 8, SAMPLE = 63, SHORTEST_SAMPLED = 32 * SAMPLE, MARGIN = 2 };

/* Moves the ranks that are below `bound` to the front, and counts them. */
static int64_t split_ranks(int64_t *ranks, int64_t count, int64_t bound) {
    int64_t below = 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t rank = ranks[i];
        ranks[i] = ranks[below], ranks[below] = rank;
        below += rank < bound;
    }
    return below;
}

/* Random pivots keep any order of the values from taking quadratic time. */
static int64_t any_place(uint64_t *state, int64_t low, int64_t high) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)(((unsigned __int128)*state * (uint64_t)(high - low)) >> 64);
}

/* The rank in a sample of a pivot that leaves the wanted ranks in as small a part as it can. */
static int64_t pivot_rank(const int64_t *ranks, int64_t count, int64_t low, int64_t high) {
    int64_t least = high, most = low;
    for (int64_t i = 0; i < count; i++)
        least = PL_MIN(least, ranks[i]), most = PL_MAX(most, ranks[i]);
    int64_t above = (most - low) * SAMPLE / (high - low);
    int64_t below = (least - low) * SAMPLE / (high - low);
    return above < SAMPLE / 2 ? PL_MIN(above + above / 4 + MARGIN, SAMPLE / 2)
                              : PL_MAX(below - (SAMPLE - below) / 4 - MARGIN, SAMPLE / 2);
}

enum { VECTOR_BYTES = 64, LARGEST_SAMPLE = 1024, SCANNED_TOGETHER = 32 };
/* Sampling a line that is not in cache would derail the hardware's prefetching for the scan. */
#define WARMED_BYTES (INT64_C(512) << 10)

/* Ranks in a sample of `size` that very likely lie on either side of all the wanted ones. False if
   over a third of the values would lie between them. */
static bool bracket(int64_t ends[2], const int64_t *ranks, int64_t count, int64_t length,
                    int64_t size) {
    int64_t extremes[2] = {length, 0};
    for (int64_t i = 0; i < count; i++)
        extremes[0] = PL_MIN(extremes[0], ranks[i]), extremes[1] = PL_MAX(extremes[1], ranks[i]);
    for (int side = 0; side < 2; side++) {
        double share = (double)extremes[side] / (double)length, mean = share * (double)size;
        double margin = 3 * sqrt(mean * (1 - share)) + MARGIN;
        ends[side] = (int64_t)floor(side ? mean + margin : mean - margin);
    }
    return count && 3 * (PL_MIN(ends[1], size) - PL_MAX(ends[0], 0)) <= size;
}

/* Without branches, which random values would mispredict. */
#define PARTITION(TYPE, END, GOES_FIRST) \
    for (int64_t i = END; i < high; i++) { \
        TYPE value = values[i]; \
        values[i] = values[END], values[END] = value; \
        END += GOES_FIRST; \
    }

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* As `keep_TYPE` below. The intrinsics have a suffix for comparing, and one for moving. */
#define KEEP_AVX512(TYPE, VECTOR, COMPARED, MOVED) \
    PL_AVX512 static void keep_##TYPE##_avx512(TYPE *kept, const TYPE *line, int64_t length, \
                                               TYPE low, TYPE high, int64_t *counts) { \
        enum { LANES = VECTOR_BYTES / sizeof(TYPE), LESS = 1, AT_MOST = 2 }; \
        const VECTOR lows = _mm512_set1_##MOVED(low), highs = _mm512_set1_##MOVED(high); \
        int64_t within = 0, below = 0; \
        for (int64_t at = 0; at < length; at += LANES) { \
            uint64_t all = _bzhi_u64(~UINT64_C(0), (unsigned)PL_MIN(length - at, (int64_t)LANES)); \
            VECTOR values = _mm512_maskz_loadu_##MOVED(all, line + at); \
            uint64_t less = _mm512_mask_cmp_##COMPARED##_mask(all, values, lows, LESS); \
            uint64_t wanted = \
                _mm512_mask_cmp_##COMPARED##_mask(all, values, highs, AT_MOST) & ~less; \
            _mm512_storeu_si512(kept + within, \
                                (__m512i)_mm512_maskz_compress_##MOVED(wanted, values)); \
            within += __builtin_popcountll(wanted), below += __builtin_popcountll(less); \
        } \
        counts[0] = within, counts[1] = below; \
    }
KEEP_AVX512(uint8_t, __m512i, epu8, epi8)
KEEP_AVX512(int16_t, __m512i, epi16, epi16)
KEEP_AVX512(int32_t, __m512i, epi32, epi32)
KEEP_AVX512(int64_t, __m512i, epi64, epi64)
KEEP_AVX512(uint64_t, __m512i, epu64, epi64)
KEEP_AVX512(float, __m512, ps, ps)
KEEP_AVX512(double, __m512d, pd, pd)
#endif

#define SELECTOR(TYPE, LOWEST, HIGHEST) \
    static void select_##TYPE(TYPE *values, int64_t low, int64_t high, int64_t *ranks, \
                              int64_t count, uint64_t *state) { \
        while (count && high - low > LONGEST_SORTED) { \
            TYPE a = values[any_place(state, low, high)], b = values[any_place(state, low, high)]; \
            TYPE c = values[any_place(state, low, high)], least = PL_MIN(a, b); \
            TYPE most = PL_MAX(a, b), pivot = PL_MAX(least, PL_MIN(most, c)); \
            if (high - low >= SHORTEST_SAMPLED) { \
                TYPE sample[SAMPLE]; \
                int64_t rank = pivot_rank(ranks, count, low, high); \
                for (int i = 0; i < SAMPLE; i++) sample[i] = values[any_place(state, low, high)]; \
                select_##TYPE(sample, 0, SAMPLE, &rank, 1, state); \
                pivot = sample[rank]; \
            } \
            int64_t less = low; \
            PARTITION(TYPE, less, value < pivot) \
            int64_t rest = less; \
            if (less == low) PARTITION(TYPE, rest, value == pivot) \
            int64_t done = split_ranks(ranks, count, rest); \
            if (less > low) select_##TYPE(values, low, less, ranks, done, state); \
            low = rest, ranks += done, count -= done; \
        } \
        for (int64_t i = low + 1; count && i < high; i++) \
            for (int64_t at = i; at > low; at--) { \
                TYPE a = values[at - 1], b = values[at]; \
                values[at - 1] = b < a ? b : a, values[at] = a > b ? a : b; \
            } \
    } \
    /* Copies the values from `low` to `high`. `counts` gets how many those are, and are below. */ \
    PL_INLINE void keep_##TYPE(TYPE *restrict kept, const TYPE *restrict line, int64_t length, \
                               TYPE low, TYPE high, int64_t *counts) { \
        int64_t within = 0, below = 0; \
        for (int64_t first = 0; first < length; first += SCANNED_TOGETHER) { \
            int size = (int)PL_MIN(length - first, (int64_t)SCANNED_TOGETHER), less = 0, most = 0; \
            for (int i = 0; i < size; i++) \
                less += line[first + i] < low, most += line[first + i] <= high; \
            below += less; \
            if (most == less) continue; \
            for (int i = 0; i < size; i++) { \
                TYPE value = kept[within] = line[first + i]; \
                within += (value >= low) & (value <= high); \
            } \
        } \
        counts[0] = within, counts[1] = below; \
    } \
    PL_DEFINE_VARIANTS( \
        keep_##TYPE, \
        (TYPE * kept, const TYPE *line, int64_t length, TYPE low, TYPE high, int64_t *counts), \
        (kept, line, length, low, high, counts)) \
    /* Floyd and Rivest's first step: keeps only the values near the wanted ranks. */ \
    static bool narrow_##TYPE(TYPE *values, const TYPE *line, int64_t length, \
                              const int64_t *ranks, int64_t count, int64_t *counts) { \
        int64_t size = PL_MIN(length / 16, (int64_t)LARGEST_SAMPLE), ends[2]; \
        if (length < SHORTEST_SAMPLED || !bracket(ends, ranks, count, length, size)) return false; \
        uint64_t state = 0; \
        pl_warm_cache((const char *)line, PL_MIN(length * (int64_t)sizeof *line, WARMED_BYTES)); \
        for (int64_t i = 0; i < size; i++) \
            if (values[i] = line[any_place(&state, 0, length)], IS_NAN(values[i])) return false; \
        int64_t inside[2] = {PL_MAX(ends[0], 0), PL_MIN(ends[1], size - 1)}; \
        select_##TYPE(values, 0, size, inside, 2, &state); \
        TYPE low = ends[0] < 0 ? LOWEST : values[ends[0]]; \
        TYPE high = ends[1] >= size ? HIGHEST : values[ends[1]]; \
        PL_DISPATCH_WIDE(keep_##TYPE)(values, line, length, low, high, counts); \
        for (int64_t i = 0; i < count; i++) \
            if (ranks[i] < counts[1] || ranks[i] >= counts[1] + counts[0]) return false; \
        return true; \
    } \
    static void find_##TYPE(void *out, const void *line, int64_t high, const int64_t *ranks, \
                            int64_t *pending, int64_t count) { \
        TYPE *values = (TYPE *)(pending + count); \
        int64_t counts[2], numbers = 0, below = 0; \
        if (narrow_##TYPE(values, line, high, ranks, count, counts)) { \
            numbers = counts[0], below = counts[1]; \
        } else { \
            memcpy(values, line, (size_t)high * sizeof *values); \
            for (int64_t i = 0; i < high; i++) numbers += !IS_NAN(values[i]); \
            if (numbers < high) { \
                numbers = 0; \
                PARTITION(TYPE, numbers, !IS_NAN(value)) \
            } \
        } \
        for (int64_t i = 0; i < count; i++) pending[i] = ranks[i] - below; \
        select_##TYPE(values, 0, numbers, pending, split_ranks(pending, count, numbers), \
                      &(uint64_t){0}); \
        for (int64_t i = 0; i < count; i++) ((TYPE *)out)[i] = values[ranks[i] - below]; \
    }
#define IS_NAN(value) false
SELECTOR(uint8_t, 0, UINT8_MAX)
SELECTOR(int16_t, INT16_MIN, INT16_MAX)
SELECTOR(int32_t, INT32_MIN, INT32_MAX)
SELECTOR(int64_t, INT64_MIN, INT64_MAX)
SELECTOR(uint64_t, 0, UINT64_MAX)
#undef IS_NAN
#define IS_NAN(value) ((value) != (value))
SELECTOR(float, -INFINITY, INFINITY)
SELECTOR(double, -INFINITY, INFINITY)

/* `pending` has room for `count` ranks, and then for the line and one more vector. */
typedef void finder(void *out, const void *line, int64_t length, const int64_t *ranks,
                    int64_t *pending, int64_t count);
static finder *const finders[] = {[PL_U8] = find_uint8_t,   [PL_I16] = find_int16_t,
                                  [PL_I32] = find_int32_t,  [PL_I64] = find_int64_t,
                                  [PL_U64] = find_uint64_t, [PL_F32] = find_float,
                                  [PL_F64] = find_double};

static bool find_in_row(pl_call *call, int64_t row) {
    pl_type type = call->in[0]->type, rank_type = call->in[1]->type;
    pl_view array = pl_cell(call->in[0], row), wanted = pl_cell(call->in[1], row);
    const int64_t *ranks = (const int64_t *)wanted.data;
    int64_t length = array.shape[type.rank - 1], count = wanted.shape[rank_type.rank - 1];
    int64_t lines = pl_count(array.shape, 0, type.rank - 1), bytes = length * type.itemsize;
    for (int64_t i = 0, all = pl_count(wanted.shape, 0, rank_type.rank); i < all; i++)
        if (ranks[i] < 0 || ranks[i] >= length)
            return pl_error_set(call->error, PL_VALUE_ERROR, "a rank is out of range");
    array.shape[type.rank - 1] = count;
    char *out = pl_output(call, 0, row, array.shape);
    if (!out) return false;
    size_t rank_bytes = (size_t)count * sizeof *ranks;
    int64_t *pending = malloc(rank_bytes + (size_t)bytes + VECTOR_BYTES);
    if (!pending) return pl_error_no_memory(call->error), false;
    for (int64_t line = 0; line < lines; line++, ranks += rank_type.rank > 1 ? count : 0)
        finders[type.kind](out + line * count * type.itemsize, array.data + line * bytes, length,
                           ranks, pending, count);
    free(pending);
    return true;
}

PL_KERNEL(order_statistics) {
    call->one_shape = !call->in[0]->cells && !call->in[1]->cells;
    PL_EACH_ROW(call, row)
        if (!find_in_row(call, row)) pl_fall_back(call, row);
}
