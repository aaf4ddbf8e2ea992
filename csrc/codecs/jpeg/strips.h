/* One row of MCUs as planes of samples, and the pixels of a box that it completes. */
#ifndef PL_STRIPS_H
#define PL_STRIPS_H

#include "codecs/image.h"
#include "codecs/jpeg/baseline.h"
#include "data/buffer.h"

typedef struct {
    const pl_baseline *jpeg;
    pl_box box;
    int channels;
    int planes;                       /* 1 if no colour is wanted, or there is none */
    int64_t top, bottom, left, right; /* the MCUs that the box needs */
    int64_t stride;
    /* At the strip's first line and column. The line before it is the last strip's last. */
    uint8_t *plane[3], *upsampled[2];
    pl_buffer *memory;
} pl_strips;

/* The box is not empty. False when memory runs out; otherwise release `memory` at the end. */
bool pl_strips_start(pl_strips *strips, const pl_baseline *jpeg, pl_box box, int channels);

/* Once the planes hold MCU row `row`: writes the lines of the box that are now complete. */
void pl_strips_finish_row(pl_strips *strips, int64_t row, uint8_t *pixels);

#endif
