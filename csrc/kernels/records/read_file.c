#include "formats/file_version.h"
#include "program/kernel.h"

enum { FIRST_GUESS = 1 << 16 };

/* Reads to the end, which for a pipe or a file under /proc is not where its size says. */
static bool read_all(int file, int64_t size, pl_item *contents, const pl_item *path,
                     pl_error *error) {
    pl_file_version version = pl_version_of(file);
    for (size_t capacity = size > 0 ? (size_t)size + 1 : FIRST_GUESS;; capacity *= 2) {
        pl_buffer *grown = pl_buffer_new(capacity);
        if (!grown) return pl_error_no_memory(error);
        if (contents->size) memcpy(grown->data, contents->data, contents->size);
        pl_release(contents->owner);
        *contents = (pl_item){grown->data, contents->size, grown};
        int64_t got = pl_file_read(file, grown->data + contents->size, capacity - contents->size);
        if (got < 0) return pl_error_from_errno(error, path->data, path->size);
        contents->size += (size_t)got;
        if (contents->size < capacity) return pl_is_unchanged(file, version, error);
    }
}

PL_KERNEL(read_file) {
    PL_EACH_ROW(call, row) {
        const pl_item *path = pl_input_string(call, 0, row);
        if (pl_is_url(path->data, path->size)) {
            PL_FAIL(call, row, PL_UNSUPPORTED, "a URL");
            continue;
        }
        pl_item *contents = pl_output(call, 0, row, NULL);
        if (!contents) continue;
        int64_t size;
        int file = pl_file_open(path->data, path->size, &size);
        if (file < 0) pl_error_from_errno(call->error, path->data, path->size);
        if (file < 0 || !read_all(file, size, contents, path, call->error)) pl_fall_back(call, row);
        if (file >= 0) pl_file_close(file);
        call->allocated += (int64_t)contents->size;
        if (pl_block_is_too_large(call)) return;
    }
}
