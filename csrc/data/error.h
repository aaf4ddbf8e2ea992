/* A failure described without the GIL. It becomes an exception when its row is delivered. */
#ifndef PL_ERROR_H
#define PL_ERROR_H

#include "data/buffer.h"

typedef enum {
    PL_DATA_ERROR,
    PL_VALUE_ERROR,
    PL_INDEX_ERROR,
    PL_MEMORY_ERROR,
    PL_OS_ERROR,    /* `number` is errno, and the message is the path */
    PL_UNSUPPORTED, /* valid input that only the op's Python fallback handles */
} pl_error_kind;

typedef struct {
    pl_error_kind kind;
    int number;
    char stage[64];
    char message[4352]; /* fits a whole path and a message */
} pl_error;

/* Always returns false, so that a caller can `return pl_error_set(...)`. */
bool pl_error_set(pl_error *error, pl_error_kind kind, const char *format, ...) PL_PRINTF(3);
/* Records errno. */
bool pl_error_from_errno(pl_error *error, const char *path, size_t path_size);
bool pl_error_no_memory(pl_error *error);

/* Returns a copy that a chunk can hold, or NULL when memory runs out. */
pl_buffer *pl_error_keep(const pl_error *error, const char *stage);

/* The first harmless defect that a decoder found in its input. */
typedef struct {
    _Atomic(const char *) text; /* static, or NULL */
    _Atomic uint64_t origin;
} pl_decode_warning;

static inline void pl_decode_warning_set(pl_decode_warning *warning, const char *text,
                                         uint64_t origin) {
    if (!text || warning->text) return;
    warning->origin = origin;
    warning->text = text;
}

#endif
