/* Puts our entropy decoder (huffman.h) in place of libjpeg-turbo's, which does all the rest. */
#ifndef PL_JPEG_SCAN_H
#define PL_JPEG_SCAN_H

#include <stdio.h>

#include <jpeglib.h>

#include "codecs/huffman.h"
#include "core/cpu.h"

/* It was measured to win on x86-64. The hook is declared in a header that not all systems have. */
#if defined(PL_HAS_AVX2) && __has_include(<jpegint.h>)
#define PL_HAS_OWN_SCAN 1

typedef struct {
    pl_scan scan;
    pl_code_table tables[2][NUM_HUFF_TBLS];
    int64_t row, column; /* of the MCU that libjpeg will ask for next */
} pl_jpeg_scan;

/* For the pixels in these ranges, after jpeg_start_decompress. False unless the file is plain
   baseline. Either way, end with pl_scan_free. */
bool pl_jpeg_scan_start(pl_jpeg_scan *own, j_decompress_ptr jpeg, int64_t top, int64_t bottom,
                        int64_t left, int64_t right);
/* Once the scan is complete: from now on libjpeg reads its coefficients. */
void pl_jpeg_scan_install(pl_jpeg_scan *own, j_decompress_ptr jpeg);
#endif

#endif
