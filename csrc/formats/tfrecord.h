/* TFRecord files: u64 length, its masked CRC, the data, its masked CRC. */
#ifndef PL_TFRECORD_H
#define PL_TFRECORD_H

#include "formats/reader.h"

uint32_t pl_masked_crc(const void *data, size_t size);
bool pl_starts_with_tfrecord(const uint8_t *start, size_t size);
pl_framing pl_tfrecord_framing(int64_t longest);

#endif
