/* FarmHash's Fingerprint64, by which TensorFlow puts strings into buckets. */
#ifndef PL_FARMHASH_H
#define PL_FARMHASH_H

#include "base/platform.h"

uint64_t pl_fingerprint(const char *text, size_t size);

#endif
