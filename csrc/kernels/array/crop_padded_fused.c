/* A padded crop of an image of bytes, which it also mirrors and normalises to float32. The next
   image is fetched while this one is written, where apart each would wait for memory in turn.

   Last inputs: whether to mirror, and two float32 constants, each with one value or one for each
   channel. Last parameters: the two operators of pl_arithmetic_loop. */
#include <stdlib.h>

#include "kernels/array/crop_padded.h"
#include "kernels/array/elementwise.h"

/* A tile is whole pixels of up to four channels, and whole vectors. */
enum { TILE = 768, WIDTH = 1 };

typedef struct {
    _Alignas(PL_ALIGNMENT) float operands[2][TILE];
    int operators[2];
    bool may_take_one_pass;
    pl_buffer *bytes;           /* of a crop, if it takes two passes */
    uintptr_t ahead, ahead_end; /* what is left to prefetch */
} normaliser;

static void mirror(padded_crop *crop) {
    int64_t width = crop->value.shape[WIDTH];
    crop->at[WIDTH] = crop->shape[WIDTH] - crop->at[WIDTH] - width;
    if (width) pl_narrow(&crop->value, WIDTH, width - 1, width, -1);
}

static void fill_tile(float *tile, const pl_column *operand) {
    int last = operand->type.rank - 1;
    int64_t count = last < 0 ? 1 : operand->dense.shape[last];
    pl_pack((char *)tile, operand->dense.data, 2, (int64_t[]){TILE / count, count},
            (int64_t[]){0, last < 0 ? 0 : operand->dense.strides[last]}, sizeof *tile);
}

/* Chooses the next active row to prefetch. A masked load waits for the lines that
   it skips too, so those on either side are included. */
static void look_ahead(normaliser *self, const pl_call *call, int64_t row) {
    while (++row < call->rows && !call->active[row]) continue;
    self->ahead = self->ahead_end = 0;
    if (row < call->rows && call->in[1]->type.rank) {
        const pl_view *cell = pl_cell_view(call->in[1], row);
        uintptr_t data = (uintptr_t)pl_cell_data(call->in[1], row);
        self->ahead = data - PL_ALIGNMENT;
        self->ahead_end = data + (uintptr_t)(cell->shape[0] * cell->strides[0]) + 2 * PL_ALIGNMENT;
    }
}

static void prefetch(normaliser *self, size_t size) {
    uintptr_t end = PL_MIN(self->ahead + size, self->ahead_end);
    for (; self->ahead < end; self->ahead += PL_ALIGNMENT)
        __builtin_prefetch((const void *)self->ahead, 0, 2);
}

static bool write_in_two_passes(normaliser *self, float *into, padded_crop *crop,
                                const char *padding) {
    int64_t count = pl_count(crop->shape, 0, 3);
    if (!self->bytes || self->bytes->size < (size_t)count)
        pl_release(self->bytes), self->bytes = pl_buffer_new((size_t)count);
    if (!self->bytes) return false;
    write_crop(self->bytes->data, (pl_type){PL_U8, 3, 1}, crop, padding);
    pl_loop *arithmetic = pl_arithmetic_loop(PL_OF_BYTES, self->operators[0], self->operators[1]);
    for (int64_t done = 0; done < count; done += TILE) {
        prefetch(self, TILE + PL_ALIGNMENT);
        char *args[] = {self->bytes->data + done, (char *)self->operands[0],
                        (char *)self->operands[1], (char *)(into + done)};
        arithmetic(args, &(intptr_t){PL_MIN(TILE, count - done)}, (intptr_t[]){1, 4, 4, 4}, NULL);
    }
    return true;
}

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* A group is whole pixels. It is read as one vector of bytes, and written as three of floats. */
enum { LANES = 16, VECTORS = 3, GROUP = LANES * VECTORS, GROUPS_ACROSS = 64 };
#define EACH_VECTOR _Pragma("GCC unroll 3") for (int k = 0; k < VECTORS; k++)

/* For each byte of a group of pixels of C bytes, where it is in the mirror image. */
#define BYTE(C, i) (GROUP / C - 1 - (i) / C) * C + (i) % C
#define BYTES_4(C, i) BYTE(C, i), BYTE(C, i + 1), BYTE(C, i + 2), BYTE(C, i + 3)
#define BYTES_16(C, i) BYTES_4(C, i), BYTES_4(C, i + 4), BYTES_4(C, i + 8), BYTES_4(C, i + 12)
#define MIRROR(C) {BYTES_16(C, 0), BYTES_16(C, 16), BYTES_16(C, 32)}

PL_AVX512 PL_INLINE uint64_t low_bits(int64_t count) {
    return _bzhi_u64(UINT64_MAX, (unsigned)PL_MIN(GROUP, PL_MAX(0, count)));
}

/* To divide, it is the reciprocal, as the sum of two floats. */
typedef struct {
    __m512 high, low;
} operand;

PL_AVX512 PL_INLINE operand operand_of(const int code, const float *values) {
    __m512 value = _mm512_load_ps(values), one = _mm512_set1_ps(1), reciprocal = one / value;
    if (code != PL_DIVIDE) return (operand){value, value};
    return (operand){reciprocal, _mm512_fnmadd_ps(reciprocal, value, one) * reciprocal};
}

PL_AVX512 PL_INLINE __m512 apply(const int code, __m512 x, operand y) {
    switch (code) {
    case PL_ADD: return x + y.high;
    case PL_SUBTRACT: return x - y.high;
    case PL_MULTIPLY: return x * y.high;
    case PL_DIVIDE: return _mm512_fmadd_ps(x, y.high, x * y.low);
    default: return x;
    }
}

/* Whether `apply` gives the bits of true division, for every level of every channel. */
PL_AVX512 static bool divides_exactly(const normaliser *self) {
    const operand operands[] = {operand_of(self->operators[0], self->operands[0]),
                                operand_of(self->operators[1], self->operands[1])};
    __mmask16 differences = 0;
    for (int level = 0; level < 256; level += 4) {
        __m512 x = _mm512_setr_ps(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3) + (float)level;
        for (int i = 0; i < 2; i++) {
            __m512 quotient = x / _mm512_load_ps(self->operands[i]);
            x = apply(self->operators[i], x, operands[i]);
            if (self->operators[i] == PL_DIVIDE)
                differences |= _mm512_cmpneq_epi32_mask((__m512i)x, (__m512i)quotient);
        }
    }
    return !differences;
}

PL_AVX512 PL_INLINE void write_groups(normaliser *self, float *into, const padded_crop *crop,
                                      char padding, const int first, const int second) {
    /* A group that is one pixel is its own mirror image. */
    static const int32_t orders[][GROUP] = {MIRROR(GROUP), MIRROR(1), MIRROR(2), MIRROR(3),
                                            MIRROR(4)};
    const pl_view *value = &crop->value;
    const int64_t channels = crop->shape[2];
    const bool is_mirrored = value->strides[WIDTH] < 0;
    const __m512i fill = _mm512_set1_epi8(padding);
    __m512i order[VECTORS];
    __m512 x[VECTORS];
    operand a[VECTORS], b[VECTORS];
    EACH_VECTOR {
        order[k] = _mm512_loadu_si512(orders[is_mirrored ? channels : 0] + LANES * k);
        a[k] = operand_of(first, self->operands[0] + LANES * k);
        b[k] = operand_of(second, self->operands[1] + LANES * k);
    }
    /* Across, all is in bytes, and offsets into the value count from a line's lowest address. */
    const int64_t width = crop->shape[WIDTH] * channels, size = value->shape[WIDTH] * channels;
    const int64_t step = is_mirrored ? -GROUP : GROUP, pitch = value->strides[0];
    const int64_t top = crop->at[0], lines = value->shape[0], height = crop->shape[0];
    const uintptr_t data = (uintptr_t)value->data - (uintptr_t)(is_mirrored ? size - channels : 0);
    uintptr_t ahead = self->ahead, ahead_end = self->ahead_end;
    for (int64_t left = 0; left < width; left += GROUPS_ACROSS * GROUP) {
        const int64_t count = PL_MIN(width - left, GROUPS_ACROSS * GROUP);
        const int64_t skipped = left - crop->at[WIDTH] * channels;
        const int64_t start = is_mirrored ? size - skipped - GROUP : skipped;
        uint64_t masks[GROUPS_ACROSS];
        for (int64_t i = 0, at = start; i * GROUP < count; i++, at += step)
            masks[i] = low_bits(size - at) & ~low_bits(-at);
        for (int64_t y = 0; y < height; y++) {
            const bool is_padding = (uint64_t)(y - top) >= (uint64_t)lines;
            const uint64_t *mask = masks;
            uintptr_t from = data + (uintptr_t)((y - top) * pitch + start);
            float *to = into + y * width + left;
            for (int64_t rest = count; rest > 0;
                 rest -= GROUP, to += GROUP, from += (uintptr_t)step) {
                if (ahead < ahead_end)
                    __builtin_prefetch((const void *)ahead, 0, 2), ahead += PL_ALIGNMENT;
                __m512i bytes =
                    is_padding ? fill : _mm512_mask_loadu_epi8(fill, *mask++, (const void *)from);
                EACH_VECTOR {
                    __m512i levels =
                        _mm512_maskz_permutexvar_epi8(0x1111111111111111, order[k], bytes);
                    x[k] = apply(second, apply(first, _mm512_cvtepi32_ps(levels), a[k]), b[k]);
                }
                if (__builtin_expect(rest >= GROUP, 1)) {
                    EACH_VECTOR _mm512_storeu_ps(to + LANES * k, x[k]);
                } else {
                    EACH_VECTOR _mm512_mask_storeu_ps(to + LANES * k,
                                                      (__mmask16)low_bits(rest - LANES * k), x[k]);
                }
            }
        }
    }
    self->ahead = ahead;
}

/* False unless the value's lines are contiguous or mirrored. */
PL_AVX512 static bool write_in_one_pass(normaliser *self, float *into, const padded_crop *crop,
                                        char padding) {
    const pl_view *value = &crop->value;
    const int64_t channels = crop->shape[2];
    if (crop->at[2] || value->shape[2] != channels || llabs(value->strides[WIDTH]) != channels ||
        (channels > 1 && value->strides[2] != 1))
        return false;
    /* clang-format off */
#define CASE(FIRST, SECOND) \
    case 5 * FIRST + SECOND: return write_groups(self, into, crop, padding, FIRST, SECOND), true;
#define CASES(FIRST) CASE(FIRST, 0) CASE(FIRST, 1) CASE(FIRST, 2) CASE(FIRST, 3) CASE(FIRST, 4)
    switch (5 * self->operators[0] + self->operators[1]) { CASES(0) CASES(1) CASES(2) CASES(3) }
    /* clang-format on */
    return false;
}
#endif

static bool write_normalised(normaliser *self, float *into, padded_crop *crop,
                             const char *padding) {
#ifdef PL_HAS_AVX2
    if (self->may_take_one_pass && write_in_one_pass(self, into, crop, *padding)) return true;
#endif
    return write_in_two_passes(self, into, crop, padding);
}

PL_KERNEL(crop_padded_fused) {
    enum { MOST_AT_ONCE = 4096 };
    const pl_column **last = call->in + call->inputs - 3;
    const pl_word *operators = call->params + 1 + 3 * (1 + call->params[0].i);
    normaliser self;
    self.bytes = NULL;
    for (int i = 0; i < 2; i++)
        fill_tile(self.operands[i], last[1 + i]), self.operators[i] = (int)operators[i].i;
    look_ahead(&self, call, -1), prefetch(&self, MOST_AT_ONCE);
#ifdef PL_HAS_AVX2
    self.may_take_one_pass = pl_use_avx512 && divides_exactly(&self);
#endif
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        padded_crop crop;
        float *into = read_crop(call, row, 3, &crop) ? pl_output(call, 0, row, crop.shape) : NULL;
        if (into && *pl_cell_data(last[0], row)) mirror(&crop);
        look_ahead(&self, call, row);
        if (!into || !write_normalised(&self, into, &crop, pl_cell_data(call->in[0], row)))
            pl_fall_back(call, row);
    }
    pl_release(self.bytes);
}
