/* TFRecord files: u64 length, its masked CRC, the data, its masked CRC. */
#ifndef PL_TFRECORD_H
#define PL_TFRECORD_H

#include "formats/reader.h"

pl_framing pl_tfrecord_framing(int64_t longest);

#endif
