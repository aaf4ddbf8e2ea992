/* Still WebP images, by libwebp. Any other, and any error, is left to Pillow. */
#ifndef PL_LIBWEBP_H
#define PL_LIBWEBP_H

#include "codecs/image.h"

void pl_decode_webp(pl_decoding *decoding);
/* NULL in a build without it. */
const char *pl_webp_library(void);

#endif
