#ifndef PL_CRC32C_H
#define PL_CRC32C_H

#include <stddef.h>
#include <stdint.h>

/* The Castagnoli CRC, with the CPU's instruction where there is one. */
uint32_t pl_crc32c(const void *data, size_t size);

#endif
