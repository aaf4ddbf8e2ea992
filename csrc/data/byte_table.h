/* Mapping bytes through a table of 256. */
#ifndef PL_BYTE_TABLE_H
#define PL_BYTE_TABLE_H

#include <stdint.h>

/* `into` may be `from`. */
void pl_map_bytes(uint8_t *into, const uint8_t *from, int64_t count, const uint8_t *table);
/* The same for a table of 256 items of four bytes. Nothing may overlap. */
void pl_map_bytes_to_words(void *into, const uint8_t *from, int64_t count, const void *table);
/* For pixels of three bytes, with a table for each. Nothing may overlap. */
void pl_map_pixels(uint8_t *into, const uint8_t *from, int64_t pixels, const uint8_t *tables);

#endif
