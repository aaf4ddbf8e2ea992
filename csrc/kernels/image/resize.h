/* What the resizing kernels share. */
#ifndef PL_RESIZE_H
#define PL_RESIZE_H

#include "program/kernel.h"

/* One image: height, width and channels. */
typedef struct {
    const char *data;
    const int64_t *shape, *strides;
    pl_type type;
} pl_image;

/* False when memory runs out. */
typedef bool pl_resizer(char *into, pl_image from, int64_t height, int64_t width,
                        const pl_word *params);

/* Plain bilinear resizing, which gives float32. */
pl_resizer pl_resize_bilinear;

/* Fails the row if a side of the image, or of the result, is empty or too long. */
bool pl_can_resize(pl_call *call, int64_t row, const int64_t *shape, int64_t height, int64_t width);

/* For inputs that are an image or a batch of them, the new height, and the new width. */
void pl_resize_rows(pl_call *call, pl_resizer *resize);

#endif
