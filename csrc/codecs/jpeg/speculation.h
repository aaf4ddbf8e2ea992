/* Reads a scan with several streams, when only one place is known at which an MCU starts.

   The other streams start at a guess, and at first read nonsense. But Huffman codes synchronise
   themselves: a stream soon ends an MCU at the very bit at which the one before it does, and from
   there on it is right. Only what follows such a bit is used. */
#ifndef PL_SPECULATION_H
#define PL_SPECULATION_H

#include "codecs/jpeg/streams.h"

/* The capacity that the streams need. */
enum { PL_SPECULATED_BLOCKS = 2016 };

/* The blocks of a part that are right. */
typedef struct {
    int64_t first, end;
} pl_block_range;

/* What is left of a scan. Positions are in bits. */
typedef struct {
    int64_t position, end;
    int64_t blocks, wanted_blocks;
    int failures; /* how many times running no guess was right; a few end the guessing */
} pl_scan_rest;

/* Reads some MCUs from `position` on, and gives the range in each part, in order. They may go past
   `wanted_blocks`, and past `end`. If the first range is empty, the data is damaged. */
void pl_speculate(pl_streams *streams, pl_scan_rest *rest, pl_block_range ranges[PL_STREAMS]);

#endif
