/* JPEG through libjpeg-turbo, decoding only the lines and columns of the box. */
#ifndef PL_LIBJPEG_H
#define PL_LIBJPEG_H

#include "codecs/image.h"

void pl_decode_with_libjpeg(pl_decoding *decoding);
/* The library's name and version, or NULL in a build without it. */
const char *pl_jpeg_library(void);

#endif
