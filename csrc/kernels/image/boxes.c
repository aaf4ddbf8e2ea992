/* Random boxes to crop. Inputs: the image's height and width. Parameters: the ranges of area and of
   aspect ratio. Results: top, left, height, width. */
#include <math.h>

#include "codecs/image.h"
#include "program/kernel.h"

static double between(pl_stream *stream, double low, double high) {
    return low + (high - low) * pl_next_unit(stream);
}

/* As torchvision's RandomResizedCrop. */
PL_KERNEL(random_crop_box) {
    enum { ATTEMPTS = 10 };
    const pl_word *range = call->params + PL_DRAW_PARAMS;
    double narrowest = range[2].f, widest = range[3].f;
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        double height = (double)pl_input_int(call, PL_DRAW_INPUTS, row);
        double width = (double)pl_input_int(call, PL_DRAW_INPUTS + 1, row);
        double h = 0, w = 0;
        bool fits = false;
        for (int attempt = 0; !fits && attempt < ATTEMPTS; attempt++) {
            double area = height * width * between(&stream, range[0].f, range[1].f);
            double aspect = exp(between(&stream, log(narrowest), log(widest)));
            w = nearbyint(sqrt(area * aspect));
            h = nearbyint(sqrt(area / aspect));
            fits = w > 0 && w <= width && h > 0 && h <= height;
        }
        if (!fits) {
            h = width < narrowest * height ? fmax(1, nearbyint(width / narrowest)) : height;
            w = width > widest * height ? fmax(1, nearbyint(height * widest)) : width;
        }
        const double spare[] = {fmax(0, height - h), fmax(0, width - w)};
        for (int i = 0; i < 2; i++)
            pl_output_int(call, i, row,
                          fits ? (int64_t)pl_next_below(&stream, (uint64_t)spare[i] + 1)
                               : (int64_t)spare[i] / 2);
        pl_output_int(call, 2, row, (int64_t)fmin(h, height));
        pl_output_int(call, 3, row, (int64_t)fmin(w, width));
    }
}

static int64_t width_for(int64_t height, double aspect) { return llrint((double)height * aspect); }

/* Draws the height uniformly, so the area is not uniform. Gives an empty box if none fits. */
static pl_box box_of_aspect(pl_stream *stream, pl_box image, const pl_word *areas, double aspect) {
    double whole = (double)image.height * (double)image.width;
    double least = areas[0].f * whole, most = areas[1].f * whole;
    int64_t tallest = PL_MIN(llrint(sqrt(most / aspect)), image.height);
    if (width_for(tallest, aspect) > image.width)
        tallest = (int64_t)(((double)image.width + 0.5) / aspect);
    tallest -= width_for(tallest, aspect) > image.width;
    int64_t height = PL_MIN(llrint(sqrt(least / aspect)), tallest);
    height += (int64_t)pl_next_below(stream, (uint64_t)(tallest - height + 1));
    height += (double)(height * width_for(height, aspect)) < least;
    height -= (double)(height * width_for(height, aspect)) > most;
    pl_box box = {0, 0, height, width_for(height, aspect)};
    double area = (double)(box.height * box.width);
    if (area < least || area > most || box.height > image.height || box.width > image.width)
        return (pl_box){0};
    box.top = (int64_t)pl_next_below(stream, (uint64_t)PL_MAX(1, image.height - box.height));
    box.left = (int64_t)pl_next_below(stream, (uint64_t)PL_MAX(1, image.width - box.width));
    return box;
}

static bool covers(pl_box crop, pl_box image, const float *object, double share) {
    int64_t top = (int64_t)(object[0] * (float)image.height),
            bottom = (int64_t)(object[2] * (float)image.height);
    int64_t left = (int64_t)(object[1] * (float)image.width),
            right = (int64_t)(object[3] * (float)image.width);
    int64_t height = PL_MIN(bottom, crop.top + crop.height) - PL_MAX(top, crop.top);
    int64_t width = PL_MIN(right, crop.left + crop.width) - PL_MAX(left, crop.left);
    double area = (double)((bottom - top) * (right - left));
    return area >= 1 && (double)(PL_MAX(height, 0) * PL_MAX(width, 0)) >= share * area;
}

/* As TensorFlow's. Further inputs: the objects' corners, from 0 to 1, as contiguous float32; and
   the share of one that must be covered. With no objects, the image is one. Further parameter:
   attempts. */
PL_KERNEL(random_distorted_box) {
    static const float everything[] = {0, 0, 1, 1};
    const pl_word *range = call->params + PL_DRAW_PARAMS;
    const pl_column *objects = call->in[PL_DRAW_INPUTS + 2], *shares = call->in[PL_DRAW_INPUTS + 3];
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        pl_box image = {0, 0, pl_input_int(call, PL_DRAW_INPUTS, row),
                        pl_input_int(call, PL_DRAW_INPUTS + 1, row)},
               box = image;
        int64_t count = pl_cell_view(objects, row)->shape[0];
        const float *corners = count ? (const float *)pl_cell_data(objects, row) : everything;
        bool found = false;
        for (int64_t attempt = 0; !found && attempt < range[4].i; attempt++) {
            box = box_of_aspect(&stream, image, range, between(&stream, range[2].f, range[3].f));
            for (int64_t i = 0; box.height > 0 && box.width > 0 && i < PL_MAX(count, 1); i++)
                found |=
                    covers(box, image, corners + 4 * i, *(const double *)pl_cell_data(shares, row));
        }
        if (!found) box = image;
        const int64_t results[] = {box.top, box.left, box.height, box.width};
        for (int i = 0; i < 4; i++) pl_output_int(call, i, row, results[i]);
    }
}
