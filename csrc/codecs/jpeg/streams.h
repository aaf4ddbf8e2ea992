/* Huffman decoding of several parts of one scan in step.

   One part is a chain of dependent loads, with a mispredicted branch at the end of each block. Here
   a step has no such branch, and the chains of the parts overlap. */
#ifndef PL_STREAMS_H
#define PL_STREAMS_H

#include "codecs/jpeg/huffman.h"
#include "data/buffer.h"

enum { PL_STREAMS = 3 }; /* four were no faster */

/* The blocks of each part, and for each of their coefficients the table that it is read with. */
typedef struct {
    int64_t blocks; /* in a part */
    int16_t *coefficients[PL_STREAMS];
    uint8_t *table_of[PL_STREAMS];
    pl_buffer *memory;
} pl_streams;

/* For parts of `mcus` MCUs, each of which has its luma blocks first. False when memory runs out;
   otherwise release `memory` at the end. */
bool pl_streams_start(pl_streams *streams, pl_tables *tables, int64_t mcus, int luma_blocks,
                      int blocks);

/* Fills the blocks, which must be zero, with a difference in place of each DC value. `data` has no
   stuffing, and the most that a part could take must be readable. Each of `positions`, in bits, is
   moved to the end of its part. False for an invalid code. */
bool pl_streams_decode(const pl_streams *streams, const pl_tables *tables, const uint8_t *data,
                       int64_t *positions);

#endif
