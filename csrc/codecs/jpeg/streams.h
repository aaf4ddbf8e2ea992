/* Huffman decoding of several parts of one scan in step.

   One part is a chain of dependent loads, with a mispredicted branch at the end of each block. Here
   a step has no such branch, and the chains of the parts overlap. */
#ifndef PL_STREAMS_H
#define PL_STREAMS_H

#include "codecs/jpeg/huffman.h"
#include "data/buffer.h"

enum { PL_STREAMS = 3 }; /* four were no faster */
/* A part's limits are looked at after this many blocks, which is whole MCUs of any kind. */
enum { PL_BURST_BLOCKS = 48 };

/* Positions are in bits. */
typedef struct {
    int64_t start;
    int64_t most_blocks, last_position; /* it is read in step until it reaches either */
    int64_t blocks, position;           /* after its last whole MCU */
    int16_t *coefficients;              /* with a difference in place of each DC value */
    uint32_t *ends;                     /* see pl_part_position */
} pl_stream_part;

typedef struct {
    const uint8_t *data; /* without stuffing, and readable for a burst past any `last_position` */
    const pl_tables *tables;
    int luma_blocks, blocks; /* in an MCU, which has its luma first */
    int64_t capacity;        /* of a part, in blocks */
    pl_stream_part parts[PL_STREAMS];
    uint8_t *table_of; /* for each coefficient of a burst, the table that it is read with */
    pl_buffer *memory;
} pl_streams;

/* Call it once the fields before `parts` are set. False when memory runs out; otherwise release
   `memory` at the end. */
bool pl_streams_start(pl_streams *streams, pl_tables *tables);

static inline void pl_part_begin(pl_stream_part *part, int64_t start, int64_t most_blocks,
                                 int64_t last_position) {
    part->start = part->position = start, part->blocks = 0;
    part->most_blocks = most_blocks, part->last_position = last_position;
}

/* Where an MCU starts, given its first block. The part must have been read speculatively. */
static inline int64_t pl_part_position(const pl_streams *streams, const pl_stream_part *part,
                                       int64_t block) {
    return block ? part->ends[block - 1] - (uint32_t)(8 * (uintptr_t)streams->data) : part->start;
}

/* Reads parts that have just begun, until one reaches a limit or an invalid code. If it is
   speculative, any part but the first starts again after such a code. */
void pl_streams_read(pl_streams *streams, bool is_speculative);
/* Reads one more MCU of one part. False for an invalid code, or after `most_blocks`. */
bool pl_streams_read_mcu(const pl_streams *streams, pl_stream_part *part);

#endif
