/* A Gaussian blur of contiguous uint8 or float32 images, which are reflected at their edges.

   Inputs: an image or a batch; the kernel's odd width and height; and its deviations along x and y,
   as float64. */
#include <math.h>
#include <stdlib.h>

#include "base/cpu.h"
#include "program/kernel.h"

/* Lines of floats are padded to whole blocks, whose sums stay in registers. */
enum { BLOCK = 32 };
typedef float floats __attribute__((vector_size(32), aligned(4)));

/* Half of a symmetric kernel, from its centre. */
typedef struct {
    int64_t radius;
    float *weights;
} half_kernel;

typedef struct {
    int64_t height, width, channels;
    bool is_bytes;
    half_kernel across, down;
    int64_t padded;      /* the length of a line */
    float *line;         /* with room for the reflections */
    float *ring;         /* the latest lines that were blurred across */
    const float **terms; /* the lines to add up */
} job;

/* For bytes, it leaves out a tail that cannot add a hundredth of a level. */
static half_kernel kernel_for(float *weights, int64_t radius, double sigma, bool is_bytes) {
    double total = -1, tail = 0;
    for (int64_t k = 0; k <= radius; k++)
        total += 2 * (weights[k] = (float)exp(-0.5 * ((double)k / sigma) * ((double)k / sigma)));
    while (is_bytes && radius && tail + 2 * weights[radius] < total * 0.01 / 255)
        tail += 2 * weights[radius--];
    while (!weights[radius]) radius--;
    for (int64_t k = 0; k <= radius; k++) weights[k] = (float)(weights[k] / (total - tail));
    return (half_kernel){radius, weights};
}

/* `middle` points among the lines, and has `radius` of them on each side. */
PL_INLINE void add_up(float *into, const float *const *middle, half_kernel kernel, int64_t count) {
    for (int64_t at = 0; at < count; at += BLOCK) {
        floats sums[BLOCK / 8];
        for (int i = 0; i < BLOCK / 8; i++)
            sums[i] = ((const floats *)(*middle + at))[i] * kernel.weights[0];
        for (int64_t k = 1; k <= kernel.radius; k++) {
            const floats *before = (const floats *)(middle[-k] + at);
            const floats *after = (const floats *)(middle[k] + at);
            for (int i = 0; i < BLOCK / 8; i++)
                sums[i] += (before[i] + after[i]) * kernel.weights[k];
        }
        for (int i = 0; i < BLOCK / 8; i++) ((floats *)(into + at))[i] = sums[i];
    }
}

PL_INLINE void blur_across(float *into, const char *from, int64_t y, const job *j) {
    int64_t channels = j->channels, count = j->width * channels, radius = j->across.radius;
    float *restrict first = j->line + radius * channels, *last = first + count - channels;
    const uint8_t *restrict bytes = (const uint8_t *)from + y * count;
    if (j->is_bytes)
        for (int64_t i = 0; i < count; i++) first[i] = (float)(int32_t)bytes[i];
    else memcpy(first, (const float *)from + y * count, (size_t)count * sizeof(float));
    for (int64_t k = channels; k <= radius * channels; k += channels)
        for (int64_t c = 0; c < channels; c++)
            first[c - k] = first[c + k], last[c + k] = last[c - k];
    for (int64_t k = 0; k <= 2 * radius; k++) j->terms[k] = j->line + k * channels;
    add_up(into, j->terms + radius, j->across, count);
}

PL_INLINE void blur(char *into, const char *from, const job *j) {
    int64_t count = j->width * j->channels, radius = j->down.radius, last = j->height - 1;
    int64_t slots = 2 * radius + 1;
    for (int64_t y = 0, next = 0; y <= last; y++) {
        for (; next <= PL_MIN(y + radius, last); next++)
            blur_across(j->ring + next % slots * j->padded, from, next, j);
        for (int64_t k = 0; k < slots; k++)
            j->terms[k] =
                j->ring + (last - llabs(last - llabs(y + k - radius))) % slots * j->padded;
        add_up(j->line, j->terms + radius, j->down, count);
        const float *restrict sums = j->line;
        uint8_t *restrict bytes = (uint8_t *)into + y * count;
        if (j->is_bytes)
            for (int64_t i = 0; i < count; i++) bytes[i] = (uint8_t)(int32_t)(sums[i] + 0.5f);
        else memcpy((float *)into + y * count, sums, (size_t)count * sizeof(float));
    }
}
PL_DEFINE_VARIANTS(blur, (char *into, const char *from, const job *j), (into, from, j))

static bool blur_all(char *into, pl_view images, pl_type type, const int64_t *radii,
                     const double *sigmas) {
    int first = type.rank - 3;
    const int64_t *shape = images.shape + first;
    job j = {.height = shape[0], .width = shape[1], .channels = shape[2]};
    j.is_bytes = type.kind == PL_U8;
    j.padded = (j.width * j.channels + BLOCK - 1) / BLOCK * BLOCK;
    int64_t taps = 2 * PL_MAX(radii[0], radii[1]) + 1, line = j.padded + 2 * radii[0] * j.channels;
    j.terms = malloc((size_t)taps * sizeof *j.terms);
    j.line = calloc((size_t)(line + 2 * taps), sizeof(float));
    pl_buffer *ring = pl_buffer_new((size_t)((2 * radii[1] + 1) * j.padded) * sizeof(float));
    bool is_ready = j.terms && j.line && ring;
    if (is_ready) {
        j.ring = (float *)ring->data;
        j.across = kernel_for(j.line + line, radii[0], sigmas[0], j.is_bytes);
        j.down = kernel_for(j.line + line + taps, radii[1], sigmas[1], j.is_bytes);
        int64_t size = pl_count(shape, 0, 3) * type.itemsize;
        for (int64_t at = 0; at < pl_bytes(type, images.shape); at += size)
            PL_DISPATCH(blur)(into + at, images.data + at, &j);
    }
    free(j.terms), free(j.line), pl_release(ring);
    return is_ready;
}

PL_KERNEL(gaussian_blur) {
    pl_type type = call->in[0]->type;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view images = pl_cell(call->in[0], row);
        int64_t radii[2];
        double sigmas[2];
        for (int i = 0; i < 2 && call->active[row]; i++) {
            int64_t size = pl_input_int(call, 1 + i, row);
            radii[i] = size / 2, sigmas[i] = *(const double *)pl_cell_data(call->in[3 + i], row);
            if (size % 2 != 1) PL_FAIL(call, row, PL_VALUE_ERROR, "kernel_size must be odd");
            else if (!(sigmas[i] > 0)) PL_FAIL(call, row, PL_VALUE_ERROR, "sigma must be positive");
            else if (radii[i] >= images.shape[type.rank - 2 - i])
                PL_FAIL(call, row, PL_VALUE_ERROR,
                        "kernel_size must be less than twice the image's size");
        }
        char *into = call->active[row] ? pl_output(call, 0, row, images.shape) : NULL;
        if (into && !blur_all(into, images, type, radii, sigmas))
            PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
    }
}
