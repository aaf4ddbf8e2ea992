#include "formats/random_access.h"

#include <string.h>

static bool is_white_space(const pl_item *item) {
    for (size_t i = 0; i < item->size; i++)
        if (!item->data[i] || !strchr(" \t\r\n", item->data[i])) return false;
    return true;
}

static void release_items(const pl_framing *framing, pl_item *items) {
    for (int i = 0; i < framing->width; i++) pl_release(items[i].owner);
}

int pl_find_record_ends(pl_reader *reader, pl_item *items, int64_t *ends, uint8_t *is_blank,
                        int64_t capacity, int64_t *count, pl_error *error) {
    for (*count = 0; *count < capacity; ++*count) {
        int status = reader->framing->next(reader, items, error);
        if (status == PL_END || status == PL_BROKEN) return status;
        ends[*count] = reader->offset;
        is_blank[*count] = status == PL_RECORD && is_white_space(items);
        if (status == PL_RECORD) release_items(reader->framing, items);
    }
    return PL_RECORD;
}

pl_buffer *pl_read_range(const char *path, int file, pl_file_version version, int64_t start,
                         int64_t size, pl_error *error) {
    int64_t file_size;
    int own = file >= 0 ? file : pl_file_open(path, strlen(path), &file_size);
    if (own < 0) return pl_error_from_errno(error, path, strlen(path)), NULL;
    pl_buffer *block = pl_buffer_new((size_t)size);
    bool is_read = block ? pl_file_read_at(own, block->data, (size_t)size, start) == 0 ||
                               pl_error_from_errno(error, path, strlen(path))
                         : pl_error_no_memory(error);
    /* A change is the better explanation of a read that failed. */
    is_read = (!block || pl_is_unchanged(own, version, error)) && is_read;
    if (own != file) pl_file_close(own);
    return is_read ? block : (pl_release(block), NULL);
}

bool pl_parse_record(const pl_framing *framing, char newline, pl_buffer *block, size_t size,
                     int64_t offset, pl_item *items, pl_error *error) {
    pl_reader reader = {
        .framing = framing, .block = block, .end = size, .offset = offset, .newline = newline};
    int status = framing->next(&reader, items, error);
    if (status == PL_END) pl_reader_damaged(&reader, error, "there is no record");
    return status == PL_RECORD;
}
