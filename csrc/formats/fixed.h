/* Records of one size, between a header and a footer. */
#ifndef PL_FIXED_H
#define PL_FIXED_H

#include "formats/reader.h"

pl_framing pl_fixed_framing(int64_t record_bytes, int64_t header_bytes, int64_t footer_bytes);

#endif
