#include "formats/reader.h"

#include <inttypes.h>
#include <string.h>

enum { BLOCK_BYTES = 128 << 10, OWN_BLOCK_FROM = 32 << 10, NEXT_HEADER = 12 };

bool pl_reader_open(pl_reader *reader, pl_source *source, const pl_framing *framing, int64_t offset,
                    pl_error *error) {
    *reader = (pl_reader){.source = source, .framing = framing};
    if (source && (!framing->begin || framing->begin(reader, error)) &&
        pl_reader_skip(reader, PL_MAX(0, offset - reader->offset), error))
        return true;
    pl_reader_close(reader);
    return false;
}

void pl_reader_close(pl_reader *reader) {
    pl_read_ahead_clear(&reader->ahead);
    pl_source_close(reader->source);
    pl_release(reader->block);
    *reader = (pl_reader){0};
}

int64_t pl_reader_refill(pl_reader *reader, size_t size, pl_error *error) {
    size_t held = reader->end - reader->start;
    if (!reader->source) return (int64_t)held;
    int64_t remaining = pl_source_remaining(reader->source);
    /* A large record gets a block to itself, so that keeping it pins nothing else. */
    size_t capacity = size >= OWN_BLOCK_FROM ? size + NEXT_HEADER : BLOCK_BYTES;
    if (remaining >= 0) capacity = PL_MIN(capacity, held + (size_t)remaining + 1);
    pl_buffer *block = pl_buffer_new(capacity);
    if (!block) return pl_error_no_memory(error), -1;
    if (held) memcpy(block->data, pl_unread(reader), held);
    pl_release(reader->block);
    reader->block = block;
    reader->start = 0;
    for (reader->end = held; reader->end < PL_MIN(size, capacity);) {
        int64_t got = pl_source_read(reader->source, block->data + reader->end,
                                     capacity - reader->end, error);
        if (got < 0) return -1;
        if (!got) break;
        reader->end += (size_t)got;
    }
    return (int64_t)reader->end;
}

bool pl_reader_skip(pl_reader *reader, int64_t bytes, pl_error *error) {
    int64_t held = PL_MIN(bytes, (int64_t)(reader->end - reader->start));
    reader->start += (size_t)held;
    reader->offset += bytes;
    if (held < bytes && !reader->source)
        return pl_error_set(error, PL_DATA_ERROR, "the record is cut short");
    return held == bytes || pl_source_skip(reader->source, bytes - held, error);
}

int pl_reader_damaged(const pl_reader *reader, pl_error *error, const char *problem) {
    pl_error_set(error, PL_DATA_ERROR, "%s at byte %" PRId64, problem, reader->offset);
    return PL_BROKEN;
}

int pl_reader_too_long(const pl_reader *reader, pl_error *error, uint64_t size) {
    pl_error_set(error, PL_DATA_ERROR,
                 "a record of %" PRIu64 " bytes is over max_record_bytes=%" PRId64, size,
                 reader->framing->longest);
    return PL_BROKEN;
}
