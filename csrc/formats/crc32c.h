#ifndef PL_CRC32C_H
#define PL_CRC32C_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The Castagnoli CRC, with the CPU's instruction where there is one. */
uint32_t pl_crc32c(const void *data, size_t size);

/* The masked form, which TFRecord files store. */
static inline uint32_t pl_masked_crc(const void *data, size_t size) {
    uint32_t crc = pl_crc32c(data, size);
    return (crc >> 15 | crc << 17) + 0xa282ead8u;
}

/* True if the four bytes after the data are its masked CRC. */
static inline bool pl_masked_crc_follows(const void *data, size_t size) {
    uint32_t stored;
    memcpy(&stored, (const char *)data + size, sizeof stored);
    return stored == pl_masked_crc(data, size);
}

#endif
