/* One row of MCUs as planes of samples, and the pixels of a box that it completes. */
#ifndef PL_STRIPS_H
#define PL_STRIPS_H

#include "codecs/image.h"
#include "codecs/jpeg/baseline.h"
#include "data/buffer.h"

/* The sizes of a decoded image and its parts, in pixels. */
typedef struct {
    int64_t height, width;
    int luma_size, chroma_size; /* of a block */
    int mcu_height, mcu_width;
} pl_geometry;

/* For an image that is `shrink` times smaller. False if only libjpeg-turbo can upsample it. */
bool pl_geometry_of(pl_geometry *geometry, const pl_baseline *jpeg, int shrink);

typedef struct {
    pl_geometry image;
    int across, down; /* by how much chroma is upsampled */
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
bool pl_strips_start(pl_strips *strips, const pl_geometry *image, int components, pl_box box,
                     int channels);

/* Once the planes hold MCU row `row`: writes the lines of the box that are now complete. */
void pl_strips_finish_row(pl_strips *strips, int64_t row, uint8_t *pixels);

#endif
