/* Detects changes to a local file, by its size and modification time. */
#ifndef PL_FILE_VERSION_H
#define PL_FILE_VERSION_H

#include <sys/stat.h>

#include "data/error.h"

/* All zeros for a pipe, a device, or a file that cannot be seen. */
typedef struct {
    int64_t size, modified; /* in nanoseconds, as Python's st_mtime_ns */
} pl_file_version;

static inline pl_file_version pl_version_in(const struct stat *status) {
    if (!S_ISREG(status->st_mode)) return (pl_file_version){0};
#ifdef __APPLE__
    struct timespec time = status->st_mtimespec;
#else
    struct timespec time = status->st_mtim;
#endif
    uint64_t modified = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    return (pl_file_version){status->st_size, (int64_t)modified};
}

static inline pl_file_version pl_version_of(int file) {
    struct stat status;
    return fstat(file, &status) ? (pl_file_version){0} : pl_version_in(&status);
}

static inline pl_file_version pl_version_at(const char *path) {
    struct stat status;
    return stat(path, &status) ? (pl_file_version){0} : pl_version_in(&status);
}

/* Call it after a read: a write sets the time before it changes the bytes. */
static inline bool pl_is_unchanged(int file, pl_file_version opened, pl_error *error) {
    pl_file_version now = pl_version_of(file);
    return (now.size == opened.size && now.modified == opened.modified) ||
           pl_error_set(error, PL_DATA_ERROR, "the file changed while it was being read");
}

#endif
