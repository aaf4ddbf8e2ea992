/* The headers of an ordinary JPEG: baseline, 8 bits, one scan, grey or YCbCr. */
#ifndef PL_BASELINE_H
#define PL_BASELINE_H

#include "base/platform.h"

typedef struct {
    uint16_t quantisers[64]; /* in zigzag order */
    /* As in the file: how many codes have each of 16 lengths, and then their symbols. */
    const uint8_t *dc_codes, *ac_codes;
} pl_component;

typedef struct {
    int64_t height, width;
    int components;
    int across, down; /* blocks of the first component in an MCU; the others have one */
    int64_t restart_interval;
    pl_component component[3];
    const uint8_t *scan, *end; /* from the first coded byte to the end of the file */
} pl_baseline;

/* Parses the headers. False if the file is not such a JPEG, or is unusual in any way. */
bool pl_baseline_read(pl_baseline *jpeg, const uint8_t *data, size_t size);

static inline size_t pl_codes_size(const uint8_t *codes) {
    size_t size = 16;
    for (int length = 0; length < 16; length++) size += codes[length];
    return size;
}

#endif
