/* Maps a channels-first uint8 image, of any strides, through a table for each channel.

   Inputs: the image, and contiguous float32 tables of 256. */
#include "base/cpu.h"
#include "data/byte_table.h"
#include "program/kernel.h"

enum { LEVELS = 256, BLOCK = 16 };

/* Four at a time, since stores are the scarcest. */
PL_INLINE void map_line(float *restrict into, const uint8_t *from, const int64_t step,
                        int64_t count, const float *restrict table) {
    typedef float four __attribute__((vector_size(16), aligned(4)));
    for (; count >= BLOCK; count -= BLOCK) {
        pl_prefetch_output(into, BLOCK * sizeof *into);
        for (int i = 0; i < BLOCK; i += 4, into += 4, from += 4 * step)
            *(four *)into = (four){table[*from], table[from[step]], table[from[2 * step]],
                                   table[from[3 * step]]};
    }
    for (int64_t i = 0; i < count; i++) into[i] = table[from[i * step]];
}

PL_INLINE void map_plane(float *into, const uint8_t *from, const int64_t *shape,
                         const int64_t *strides, const float *table) {
    for (int64_t y = 0; y < shape[0]; y++, into += shape[1], from += strides[0])
        if (strides[1] == 3) map_line(into, from, 3, shape[1], table);
        else if (strides[1] == -3) map_line(into, from, -3, shape[1], table);
        else map_line(into, from, strides[1], shape[1], table);
}
PL_DEFINE_VARIANTS(map_plane,
                   (float *into, const uint8_t *from, const int64_t *shape, const int64_t *strides,
                    const float *table),
                   (into, from, shape, strides, table))

#ifdef PL_HAS_AVX2
#include <immintrin.h>

enum { LONGEST_STEP = 4, RUN = 4096 };
typedef uint8_t bytes __attribute__((vector_size(64)));

PL_AVX512 PL_INLINE bytes byte_numbers(void) {
    bytes numbers;
    for (int i = 0; i < 64; i++) numbers[i] = (uint8_t)i;
    return numbers;
}

PL_AVX512 PL_INLINE uint64_t first_bits(int64_t count) {
    return _bzhi_u64(~UINT64_C(0), (unsigned)PL_MAX(0, PL_MIN(count, 64)));
}

/* Packs up to 32 bytes, which lie `step` apart. `offsets` are the multiples of that. */
PL_AVX512 PL_INLINE void pack_bytes(uint8_t *into, const uint8_t *from, int64_t step, int64_t count,
                                    __m512i offsets) {
    int64_t lowest = PL_MIN(0, (count - 1) * step),
            span = PL_MAX(0, (count - 1) * step) - lowest + 1;
    __m512i early = _mm512_maskz_loadu_epi8(first_bits(span), from + lowest);
    __m512i late = _mm512_maskz_loadu_epi8(first_bits(span - 64),
                                           (const void *)((uintptr_t)(from + lowest) + 64));
    offsets = _mm512_sub_epi8(offsets, _mm512_set1_epi8((char)lowest));
    _mm256_storeu_si256((__m256i *)into,
                        _mm512_castsi512_si256(_mm512_permutex2var_epi8(early, offsets, late)));
}

PL_AVX512 static void map_plane_avx512(float *into, const uint8_t *from, const int64_t *shape,
                                       const int64_t *strides, const float *table) {
    const int64_t width = shape[1], step = strides[1];
    if (step < -LONGEST_STEP || step > LONGEST_STEP) {
        map_plane_avx2(into, from, shape, strides, table);
        return;
    }
    const __m512i offsets = (__m512i)(byte_numbers() * (uint8_t)step);
    uint8_t packed[RUN + 64];
    int64_t held = 0;
    for (int64_t y = 0; y < shape[0]; y++)
        for (int64_t x = 0; x < width; x += 32) {
            int64_t count = PL_MIN(32, width - x);
            pack_bytes(packed + held, from + y * strides[0] + x * step, step, count, offsets);
            if ((held += count) < RUN) continue;
            pl_map_bytes_to_words(into, packed, held, table);
            into += held, held = 0;
        }
    pl_map_bytes_to_words(into, packed, held, table);
}
#endif

PL_KERNEL(channel_tables) {
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view image = pl_cell(call->in[0], row);
        const float *tables = (const float *)pl_cell_data(call->in[1], row);
        float *into = pl_output(call, 0, row, image.shape);
        for (int64_t c = 0; into && c < image.shape[0]; c++)
            PL_DISPATCH_WIDE(map_plane)(into + c * image.shape[1] * image.shape[2],
                                        (const uint8_t *)image.data + c * image.strides[0],
                                        image.shape + 1, image.strides + 1, tables + c * LEVELS);
    }
}
