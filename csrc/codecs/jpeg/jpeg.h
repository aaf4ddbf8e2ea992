/* Decodes a JPEG with our own decoder where it can, and otherwise with libjpeg-turbo. */
#ifndef PL_JPEG_H
#define PL_JPEG_H

#include "codecs/image.h"

void pl_decode_jpeg(pl_decoding *decoding);

#endif
