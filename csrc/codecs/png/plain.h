/* Our own decoder for ordinary PNGs: 8 bits, not interlaced, with no transparent colour. It
   inflates the whole image at once, with libdeflate. */
#ifndef PL_PLAIN_PNG_H
#define PL_PLAIN_PNG_H

#include "codecs/image.h"

/* False if anything is damaged or unusual, or memory runs out; then libpng must start again. */
bool pl_decode_plain_png(pl_decoding *decoding);

#endif
