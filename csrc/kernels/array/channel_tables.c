/* Maps a channels-first uint8 image, of any strides, through a table for each channel.

   Inputs: the image, and contiguous float32 tables of 256. */
#include "base/cpu.h"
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

PL_KERNEL(channel_tables) {
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view image = pl_cell(call->in[0], row);
        const float *tables = (const float *)pl_cell_data(call->in[1], row);
        float *into = pl_output(call, 0, row, image.shape);
        for (int64_t c = 0; into && c < image.shape[0]; c++)
            PL_DISPATCH(map_plane)(into + c * image.shape[1] * image.shape[2],
                                   (const uint8_t *)image.data + c * image.strides[0],
                                   image.shape + 1, image.strides + 1, tables + c * LEVELS);
    }
}
