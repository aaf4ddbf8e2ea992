/* PNG through libpng, with TensorFlow's conversions between channel counts. */
#ifndef PL_LIBPNG_H
#define PL_LIBPNG_H

#include "codecs/image.h"

void pl_decode_with_libpng(pl_decoding *decoding);
/* The library's name and version, or NULL in a build without it. */
const char *pl_png_library(void);
/* What libpng says of the ancillary chunks before the pixels, such as a colour profile; or NULL. */
const char *pl_png_warning(pl_decoding decoding);

#endif
