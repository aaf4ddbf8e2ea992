/* Computes a crop of a padded array without building the padded array.

   Inputs: an array of the padded shape that is all padding, the array to pad, and the integers of
   each slice. Parameters: the number of crops, then the slice codes of the assignment and of each
   crop. No slice has a step. */
#include <stdlib.h>

#include "base/cpu.h"
#include "kernels/array/index.h"

typedef struct {
    pl_view value;                               /* broadcast to the place that it is assigned to */
    int64_t shape[PL_MAX_RANK], at[PL_MAX_RANK]; /* of the crop, and where the value is in that */
} padded_crop;

PL_INLINE bool read_crop(pl_call *call, int64_t row, const int rank, padded_crop *crop) {
    const int64_t *padded = pl_cell_view(call->in[0], row)->shape;
    const pl_word *code = call->params + 1;
    int64_t placed[PL_MAX_RANK];
    int input = 2;
    for (int axis = 0; axis < rank; axis++) {
        pl_range range = pl_read_slice(call, code++->i, &input, row, padded[axis]);
        crop->at[axis] = range.start, placed[axis] = range.count;
        crop->shape[axis] = padded[axis];
    }
    for (int64_t left = call->params[0].i; left--;)
        for (int axis = 0; axis < rank; axis++) {
            pl_range range = pl_read_slice(call, code++->i, &input, row, crop->shape[axis]);
            crop->at[axis] -= range.start, crop->shape[axis] = range.count;
        }
    crop->value = pl_cell(call->in[1], row);
    return pl_view_broadcast(&crop->value, call->in[1]->type.rank, rank, placed);
}

PL_INLINE void write_crop(char *into, const pl_type type, padded_crop *crop, const char *padding) {
    pl_view part = {.data = into}, *value = &crop->value;
    int64_t count = pl_count(crop->shape, 0, type.rank);
    if (!count) return;
    if (type.itemsize == 1) memset(into, *padding, (size_t)count);
    else pl_pack(into, padding, 1, &count, &(int64_t){0}, type.itemsize);
    pl_view_set_shape(&part, type, crop->shape);
    for (int axis = 0; axis < type.rank; axis++) {
        int64_t at = crop->at[axis], low = PL_MAX(0, at);
        int64_t high = PL_MIN(crop->shape[axis], at + value->shape[axis]);
        if (high <= low) return;
        pl_narrow(value, axis, low - at, high - low, 1);
        pl_narrow(&part, axis, low, high - low, 1);
    }
    pl_view_write(&part, 0, type, value, 1, 0);
}

PL_KERNEL(crop_padded) {
    pl_type type = call->out[0]->type;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        padded_crop crop;
        pl_prefetch_active(call, call->in[1], row + 1);
        char *into =
            read_crop(call, row, type.rank, &crop) ? pl_output(call, 0, row, crop.shape) : NULL;
        if (into) write_crop(into, type, &crop, pl_cell_data(call->in[0], row));
        else pl_fall_back(call, row);
    }
}

/* A tile is whole pixels of up to four channels, and whole vectors. */
enum { TILE = 768, WIDTH = 1 };

static void mirror(padded_crop *crop) {
    int64_t width = crop->value.shape[WIDTH];
    crop->at[WIDTH] = crop->shape[WIDTH] - crop->at[WIDTH] - width;
    if (width) pl_narrow(&crop->value, WIDTH, width - 1, width, -1);
}

#ifdef PL_HAS_AVX2
#include <immintrin.h>

/* For each byte of a vector of whole pixels of C channels, where it is in the mirror image. */
#define BYTE(C, i) ((64 / C - 1 - (i) / C) * C + (i) % C) & 63
#define BYTES_4(C, i) BYTE(C, i), BYTE(C, i + 1), BYTE(C, i + 2), BYTE(C, i + 3)
#define BYTES_16(C, i) BYTES_4(C, i), BYTES_4(C, i + 4), BYTES_4(C, i + 8), BYTES_4(C, i + 12)
#define MIRROR(C) {BYTES_16(C, 0), BYTES_16(C, 16), BYTES_16(C, 32), BYTES_16(C, 48)}

/* As write_crop, and false unless the value's lines are contiguous or mirrored. A vector has both
   pixels and padding, since a store costs the most while the batch's own are still under way. */
PL_AVX512 static bool write_crop_avx512(char *into, const padded_crop *crop, char padding) {
    const pl_view *value = &crop->value;
    const int64_t channels = crop->shape[2], width = crop->shape[WIDTH],
                  step = value->strides[WIDTH];
    if (crop->at[2] || value->shape[2] != channels || !channels || llabs(step) != channels ||
        (channels > 1 && value->strides[2] != 1))
        return false;
    static const uint8_t mirrors[][64] = {MIRROR(1), MIRROR(2), MIRROR(3), MIRROR(4)};
    const int64_t pixels = 64 / channels;
    const __m512i order = _mm512_loadu_si512(mirrors[channels - 1]),
                  fill = _mm512_set1_epi8(padding);
    for (int64_t x = 0; x < width; x += pixels) {
        /* Of this vector's pixels, those from `first` to `end` are the value's. */
        int64_t left = x - crop->at[WIDTH];
        int64_t first = PL_MIN(pixels, PL_MAX(0, -left));
        int64_t end = PL_MAX(first, PL_MIN(pixels, value->shape[WIDTH] - left));
        int64_t skipped = step > 0 ? first : pixels - end;
        uint64_t loaded = end > first
                              ? _bzhi_u64(~UINT64_C(0), (unsigned)((end - first) * channels))
                                    << skipped * channels
                              : 0;
        uint64_t stored = _bzhi_u64(~UINT64_C(0), (unsigned)(PL_MIN(pixels, width - x) * channels));
        uintptr_t from =
            (uintptr_t)value->data + (uintptr_t)((step > 0 ? left : left + pixels - 1) * step);
        for (int64_t y = 0; y < crop->shape[0]; y++) {
            int64_t line = y - crop->at[0];
            __m512i bytes = fill;
            if ((uint64_t)line < (uint64_t)value->shape[0])
                bytes = _mm512_mask_loadu_epi8(
                    fill, loaded, (const void *)(from + (uintptr_t)(line * value->strides[0])));
            if (step < 0) bytes = _mm512_permutexvar_epi8(order, bytes);
            _mm512_mask_storeu_epi8(into + (y * width + x) * channels, stored, bytes);
        }
    }
    return true;
}
#endif

static void write_bytes(char *into, padded_crop *crop, const char *padding) {
#ifdef PL_HAS_AVX2
    if (pl_use_avx512 && write_crop_avx512(into, crop, *padding)) return;
#endif
    write_crop(into, (pl_type){PL_U8, 3, 1}, crop, padding);
}

static void fill_tile(float *tile, const pl_column *operand) {
    int last = operand->type.rank - 1;
    int64_t count = last < 0 ? 1 : operand->dense.shape[last];
    pl_pack((char *)tile, operand->dense.data, 2, (int64_t[]){TILE / count, count},
            (int64_t[]){0, last < 0 ? 0 : operand->dense.strides[last]}, sizeof *tile);
}

static int64_t active_after(const pl_call *call, int64_t row) {
    while (++row < call->rows && !call->active[row]) continue;
    return row;
}

/* Prefetches up to `size` bytes from `first` on, of the array that a row pads, if it exists.
   Unless it is inlined, GCC finds that it has no effect, and drops its calls. */
PL_INLINE void prefetch_source(const pl_call *call, int64_t row, int64_t first, int64_t size) {
    if (row >= call->rows || !call->in[1]->type.rank) return;
    const pl_view *cell = pl_cell_view(call->in[1], row);
    const char *data = pl_cell_data(call->in[1], row);
    int64_t end = PL_MIN(first + size, cell->shape[0] * cell->strides[0]);
    for (int64_t at = first; at < end; at += PL_ALIGNMENT) __builtin_prefetch(data + at, 0, 2);
}

/* For an image of bytes, which it also mirrors and normalises to float32. A later image is fetched
   while this one is written, where apart each would wait for memory in turn.

   Last inputs: whether to mirror, and two float32 constants, each with one value or one for each
   channel. Last parameters: a loop from pl_arithmetic_loop, and its data. */
PL_KERNEL(crop_padded_fused) {
    const pl_column **last = call->in + call->inputs - 3;
    pl_loop *arithmetic = (pl_loop *)(uintptr_t)call->params[1 + 3 * (1 + call->params[0].i)].i;
    _Alignas(PL_ALIGNMENT) float operands[2][TILE];
    for (int i = 0; i < 2; i++) fill_tile(operands[i], last[1 + i]);
    pl_buffer *bytes = NULL;
    int64_t ahead = active_after(call, active_after(call, -1));
    pl_prefetch_active(call, call->in[1], ahead);
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        padded_crop crop;
        float *into = read_crop(call, row, 3, &crop) ? pl_output(call, 0, row, crop.shape) : NULL;
        int64_t count = into ? pl_count(crop.shape, 0, 3) : 0;
        if (!bytes || bytes->size < (size_t)count)
            pl_release(bytes), bytes = pl_buffer_new((size_t)count);
        if (!into || !bytes) {
            pl_fall_back(call, row);
            continue;
        }
        if (*pl_cell_data(last[0], row)) mirror(&crop);
        write_bytes(bytes->data, &crop, pl_cell_data(call->in[0], row));
        ahead = active_after(call, ahead);
        for (int64_t done = 0; done < count; done += TILE) {
            prefetch_source(call, ahead, done, TILE);
            char *args[] = {bytes->data + done, (char *)operands[0], (char *)operands[1],
                            (char *)(into + done)};
            arithmetic(args, &(intptr_t){PL_MIN(TILE, count - done)}, (intptr_t[]){1, 4, 4, 4},
                       NULL);
        }
    }
    pl_release(bytes);
}
