/* What the kernels on strings share. Their arrays of strings are contiguous. */
#ifndef PL_STRINGS_H
#define PL_STRINGS_H

#include "program/kernel.h"

/* Computes one result from one string. On failure, sets the error and returns false. */
typedef bool pl_string_step(pl_call *call, const pl_item *text, void *into);
/* For a kernel whose result has the shape of its first input. */
void pl_each_string(pl_call *call, pl_string_step *step);

/* Allocates `size` bytes, owned by `item`. When memory runs out, sets the error and gives NULL. */
char *pl_new_string(pl_call *call, pl_item *item, size_t size);

static inline int64_t pl_string_count(const pl_call *call, int64_t row) {
    return pl_count(pl_cell_view(call->in[0], row)->shape, 0, call->in[0]->type.rank);
}

static inline bool pl_is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* Returns a borrowed view of the string without leading and trailing whitespace. */
pl_item pl_stripped(const pl_item *text);

/* Gives a copy in which the 26 ASCII letters from `first` on have the other case. */
bool pl_change_case(pl_call *call, const pl_item *text, char first, pl_item *into);

/* Of UTF-8. */
size_t pl_count_characters(const pl_item *text);

/* Strings go to Python and back in one buffer: the count + 1 int64 offsets of each, then the text.
   A result that is not strings is just its values. `call` returns NULL if Python raised. */
typedef struct {
    pl_buffer *(*call)(void *function, pl_buffer *strings, int64_t count);
    void *function;
} pl_callback;

#endif
