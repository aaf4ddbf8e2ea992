#include "data/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool pl_error_set(pl_error *error, pl_error_kind kind, const char *format, ...) {
    error->kind = kind;
    error->number = 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

bool pl_error_from_errno(pl_error *error, const char *path, size_t path_size) {
    int number = errno;
    int shown = (int)PL_MIN(path_size, sizeof error->message - 1);
    pl_error_set(error, PL_OS_ERROR, "%.*s", shown, shown ? path : "");
    error->number = number;
    return false;
}

bool pl_error_no_memory(pl_error *error) {
    return pl_error_set(error, PL_MEMORY_ERROR, "out of memory");
}

pl_buffer *pl_error_keep(const pl_error *error, const char *stage) {
    pl_buffer *kept = pl_buffer_new(sizeof *error);
    if (!kept) return NULL;
    pl_error *copy = (pl_error *)kept->data;
    memcpy(copy, error, offsetof(pl_error, message) + strlen(error->message) + 1);
    snprintf(copy->stage, sizeof copy->stage, "%s", stage);
    return kept;
}
