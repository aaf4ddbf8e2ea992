/* Resizing with Pillow's results, of uint8; the nearest filter takes any dtype.

   Inputs: an image or a batch of them; the new height and width; and the box to resize, as float32
   left, top, right and bottom, or empty for the whole image. If only a crop of the result is
   wanted, its top, left, height and width follow, and then the height and width of the whole image.
   The first input is then only the part that `resample_sources` names.

   Parameters: a pl_fixed_filter, and whether the width always changes first. */
#include <stdlib.h>

#include "data/strided_copy.h"
#include "kernels/image/fixed_filters.h"
#include "kernels/image/resize.h"

enum { SIZE = 0, BOX = 2, CROP = 3, WHOLE = 7, WITH_CROP = 9 }; /* inputs, after any image */
enum { DOWN, ACROSS };

/* `shape` is the image's. It is not read if there is a crop. */
static bool read_axes(pl_axis *axes, pl_call *call, int64_t row, int first, const int64_t *shape) {
    bool is_cropped = call->inputs == first + WITH_CROP;
    pl_view box = pl_cell(call->in[first + BOX], row);
    for (int i = DOWN; i <= ACROSS; i++) {
        pl_axis *a = axes + i;
        a->filter = (pl_fixed_filter)call->params[0].i;
        a->from = is_cropped ? pl_input_int(call, first + WHOLE + i, row) : shape[i];
        a->to = pl_input_int(call, first + SIZE + i, row);
        a->low = box.shape[0] ? ((const float *)box.data)[1 - i] : 0;
        a->high = box.shape[0] ? ((const float *)box.data)[3 - i] : (float)a->from;
        a->wanted = is_cropped ? (pl_range){pl_input_int(call, first + CROP + i, row),
                                            pl_input_int(call, first + CROP + 2 + i, row)}
                               : (pl_range){0, a->to};
    }
    if (!pl_can_resize(call, row, (int64_t[]){axes[DOWN].from, axes[ACROSS].from}, axes[DOWN].to,
                       axes[ACROSS].to))
        return false;
    for (const pl_axis *a = axes; a <= axes + ACROSS; a++) {
        pl_range crop = a->wanted;
        if (!(a->low >= 0 && a->low < a->high && a->high <= (float)a->from))
            PL_FAIL(call, row, PL_VALUE_ERROR, "box must lie inside the image, and not be empty");
        else if (crop.start < 0 || crop.count < 0 || crop.count > a->to - crop.start)
            PL_FAIL(call, row, PL_VALUE_ERROR, "the crop does not fit in the resized image");
    }
    return call->active[row];
}

static bool pick_nearest(char *into, pl_lines from, int64_t pixel, const pl_axis *axes) {
    int64_t height = axes[DOWN].wanted.count, width = axes[ACROSS].wanted.count;
    int64_t *ys = malloc((size_t)(height + width) * sizeof *ys);
    if (!ys) return false;
    int64_t *xs = ys + height;
    pl_axis_nearest(ys, axes + DOWN), pl_axis_nearest(xs, axes + ACROSS);
    for (int64_t y = 0; y < height; y++, into += width * pixel) {
        const uint8_t *line = from.data + ys[y] * from.step;
#define PICK(UNIT) \
    for (int64_t x = 0; x < width; x++) memcpy(into + x * (UNIT), line + xs[x] * (UNIT), UNIT)
        if (y && ys[y] == ys[y - 1]) memcpy(into, into - width * pixel, (size_t)(width * pixel));
        else PL_FOR_UNIT(pixel, PICK)
    }
    free(ys);
    return true;
}

/* Pillow rounds to bytes between the axes, so their order matters. This is its rule. */
static bool goes_down_first(const pl_axis *axes) {
    int64_t lost = axes[DOWN].from - axes[DOWN].to;
    return lost > 0 && lost > 2 * (axes[ACROSS].from - axes[ACROSS].to);
}

static bool resample(char *result, pl_lines from, int64_t pixel, const pl_axis *axes,
                     bool across_first) {
    const pl_axis *down = axes + DOWN, *across = axes + ACROSS;
    int64_t length = across->wanted.count * pixel;
    pl_lines into = {(uint8_t *)result, down->wanted.count, length, length};
    if (down->filter == PL_FIXED_NEAREST ||
        (pl_axis_only_copies(down) && pl_axis_only_copies(across)))
        return pick_nearest(result, from, pixel, axes);
    if (pl_axis_only_copies(across)) return pl_resample_down(into, from, down);
    if (pl_axis_only_copies(down)) return pl_resample_across(into, from, across);
    across_first |= !goes_down_first(axes);
    pl_lines between = across_first ? (pl_lines){NULL, from.count, length, length}
                                    : (pl_lines){NULL, into.count, from.length, from.length};
    pl_buffer *memory = pl_buffer_new((size_t)(between.count * between.length));
    if (!memory) return false;
    between.data = (uint8_t *)memory->data;
    bool done =
        across_first
            ? pl_resample_across(between, from, across) && pl_resample_down(into, between, down)
            : pl_resample_down(between, from, down) && pl_resample_across(into, between, across);
    pl_release(memory);
    return done;
}

/* Narrows the image to the pixels that are needed, and packs those unless each line is packed. */
static bool resample_image(char *into, pl_image image, const pl_axis *axes, const pl_call *call) {
    int64_t itemsize = image.type.itemsize, pixel = image.shape[2] * itemsize;
    int64_t shape[] = {0, 0, image.shape[2]};
    for (int i = DOWN; i <= ACROSS; i++) {
        pl_range sources = pl_axis_sources(axes + i);
        shape[i] = sources.count;
        if (call->inputs != 1 + WITH_CROP) image.data += sources.start * image.strides[i];
    }
    pl_lines from = {(uint8_t *)image.data, shape[0], shape[1] * pixel, image.strides[0]};
    pl_buffer *copy = NULL;
    if (image.strides[1] != pixel || (shape[2] > 1 && image.strides[2] != itemsize)) {
        if (!(copy = pl_buffer_new((size_t)(from.count * from.length)))) return false;
        pl_pack(copy->data, image.data, 3, shape, image.strides, itemsize);
        from.data = (uint8_t *)copy->data, from.step = from.length;
    }
    bool done = resample(into, from, pixel, axes, call->params[1].i);
    pl_release(copy);
    return done;
}

PL_KERNEL(resample_bytes) {
    pl_type type = call->in[0]->type;
    int first = type.rank - 3;
    PL_EACH_ROW(call, row) {
        pl_view source = pl_cell(call->in[0], row), result = source;
        pl_axis axes[2];
        if (!read_axes(axes, call, row, 1, source.shape + first)) continue;
        for (int i = DOWN; i <= ACROSS; i++) result.shape[first + i] = axes[i].wanted.count;
        char *into = pl_output(call, 0, row, result.shape);
        int64_t bytes = into ? pl_count(result.shape, first, type.rank) * type.itemsize : 0;
        for (int64_t i = 0; bytes && i < pl_count(source.shape, 0, first); i++) {
            pl_image from = {source.data + i * source.strides[0], source.shape + first,
                             source.strides + first, type};
            if (resample_image(into + i * bytes, from, axes, call)) continue;
            PL_FAIL(call, row, PL_MEMORY_ERROR, "out of memory");
            break;
        }
    }
}

/* Takes the inputs above, with a crop and without the image. Gives the top, left, height and width
   of the part of the image that the crop depends on. */
PL_KERNEL(resample_sources) {
    PL_EACH_ROW(call, row) {
        pl_axis axes[2];
        if (!read_axes(axes, call, row, 0, (int64_t[]){0, 0})) continue;
        for (int i = DOWN; i <= ACROSS; i++) {
            pl_range sources = pl_axis_sources(axes + i);
            pl_output_int(call, i, row, sources.start);
            pl_output_int(call, 2 + i, row, sources.count);
        }
    }
}
