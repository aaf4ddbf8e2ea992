/* Finds the records of CSV and JSON Lines, so that blocks of them can be parsed apart. */
#ifndef PL_DELIMITED_H
#define PL_DELIMITED_H

#include "base/platform.h"

typedef struct {
    char newline;
    char delimiter; /* 0 for JSON Lines */
    char quote;     /* 0 for none. It opens a quotation only at the start of a field. */
} pl_dialect;

int64_t pl_count_newlines(const char *text, size_t size, char newline);

/* Finds the complete records, and returns their number. For each it sets the end offset, the count
   of lines so far, and `misquoted` if a cell continues after its closing quote. `misquoted` must
   start zeroed, and each array needs room for one more entry than there are newlines. */
int64_t pl_find_records(const char *text, size_t size, pl_dialect dialect, int64_t *ends,
                        int64_t *lines, uint8_t *misquoted);

/* Marks the records that hold only spaces, delimiters and empty quotations. */
void pl_flag_blank_records(const char *text, pl_dialect dialect, const int64_t *ends, int64_t count,
                           uint8_t *blank);

/* Marks the columns in which a field starts with a needless zero, as 007 and 0x1F do. */
void pl_flag_zero_padded(const char *text, size_t size, pl_dialect dialect, uint8_t *padded,
                         int64_t columns);

#endif
