/* Entropy decoding of several baseline JPEG scans in step.

   One scan is a single chain of dependent loads and unpredictable branches. Without branches, and
   with the chains of several scans interleaved, a core runs them at once. Blocks outside the crop
   are only stepped over. */
#ifndef PL_HUFFMAN_H
#define PL_HUFFMAN_H

#include "core/buffer.h"

enum { PL_LANES = 3, PL_LOOKUP_BITS = 10, PL_MOST_MCU_BLOCKS = 10 };

typedef struct {
    uint8_t bits;    /* of the code and the value together; 0 for a code too long to look up */
    uint8_t advance; /* zeros before the coefficient */
    uint16_t mask;   /* of the value's bits */
} pl_symbol;

typedef struct {
    pl_symbol lookup[1 << PL_LOOKUP_BITS];
    const uint8_t *counts, *values; /* as in the file; counts[n] is for codes of n bits */
    bool is_dc;
} pl_code_table;

/* Where a scan is within its MCU: before a block's DC value, or among its AC values. */
typedef struct pl_phase {
    const pl_code_table *table;
    const struct pl_phase *next[2]; /* if the block goes on, and if it is over */
} pl_phase;

typedef struct {
    /* The caller fills these in. MCUs in rows [top, bottom) and columns [left, right) are kept. */
    int blocks_per_mcu, component_of[PL_MOST_MCU_BLOCKS];
    const pl_code_table *tables[PL_MOST_MCU_BLOCKS][2];
    int64_t columns, top, bottom, left, right;

    bool failed; /* the scan is damaged, or memory ran out */
    pl_buffer *stream, *kept, *starts;
    pl_phase phases[2 * PL_MOST_MCU_BLOCKS];
    unsigned predictions[4];

    /* The stretch of MCUs under way: all kept, or all stepped over. */
    bool keeping;
    int64_t mcu, stretch;
    uintptr_t bit, last_bit; /* addresses, in bits */
    uintptr_t at, end;       /* addresses, in coefficients */
    const pl_phase *phase;
} pl_scan;

/* False for a table that is not valid. */
bool pl_code_table_build(pl_code_table *table, const uint8_t *counts, const uint8_t *values,
                         bool is_dc);

/* `data` starts just after the scan's header. False if it is too large, or memory runs out. */
bool pl_scan_start(pl_scan *scan, const uint8_t *data, size_t size);
/* Runs 1 to PL_LANES scans until one has failed or is complete, and returns its number. */
int pl_scans_run(pl_scan *const *scans, int count);
/* A kept block's coefficients, in natural order. */
void pl_scan_block(const pl_scan *scan, int64_t row, int64_t column, int block, int16_t *into);
void pl_scan_free(pl_scan *scan);

#endif
