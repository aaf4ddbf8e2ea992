#include "formats/tfrecord.h"

#include <inttypes.h>
#include <string.h>

#include "formats/crc32c.h"

enum { HEADER = 12, FOOTER = 4, BLOCK_BYTES = 128 << 10, OWN_BLOCK_FROM = 32 << 10 };

static bool checksum_follows(const void *data, size_t size) {
    uint32_t crc = pl_crc32c(data, size), stored;
    memcpy(&stored, (const char *)data + size, sizeof stored);
    return stored == (crc >> 15 | crc << 17) + 0xa282ead8u;
}

static bool starts_with_header(const uint8_t *start, size_t size) {
    return size >= HEADER && checksum_follows(start, 8);
}

bool pl_records_open(pl_record_reader *reader, const char *path, size_t path_size, int64_t offset,
                     int64_t longest, pl_error *error) {
    *reader = (pl_record_reader){.offset = offset, .longest = longest};
    reader->source = pl_source_open(path, path_size, starts_with_header, error);
    if (reader->source && pl_source_skip(reader->source, offset, error)) return true;
    pl_records_close(reader);
    return false;
}

void pl_records_close(pl_record_reader *reader) {
    pl_source_close(reader->source);
    pl_release(reader->block);
    *reader = (pl_record_reader){0};
}

/* Tries to have `size` unread bytes in the block. Returns how many there are, or -1. */
static int64_t gather(pl_record_reader *reader, size_t size, pl_error *error) {
    size_t held = reader->end - reader->start;
    if (held >= size) return (int64_t)held;
    int64_t remaining = pl_source_remaining(reader->source);
    /* A large record gets a block to itself, so that keeping it pins nothing else. */
    size_t room = size >= OWN_BLOCK_FROM ? size + HEADER : BLOCK_BYTES;
    if (remaining >= 0) room = PL_MIN(room, held + (size_t)remaining + 1);
    pl_buffer *block = pl_buffer_new(room);
    if (!block) return pl_error_no_memory(error), -1;
    if (held) memcpy(block->data, reader->block->data + reader->start, held);
    pl_release(reader->block);
    reader->block = block;
    reader->start = 0;
    for (reader->end = held; reader->end < PL_MIN(size, room);) {
        int64_t got =
            pl_source_read(reader->source, block->data + reader->end, room - reader->end, error);
        if (got < 0) return -1;
        if (!got) break;
        reader->end += (size_t)got;
    }
    return (int64_t)reader->end;
}

static int damaged(const pl_record_reader *reader, pl_error *error, const char *problem) {
    pl_error_set(error, PL_DATA_ERROR, "%s at byte %" PRId64, problem, reader->offset);
    return -1;
}

int pl_records_next(pl_record_reader *reader, pl_item *record, pl_error *error) {
    int64_t held = gather(reader, HEADER, error);
    if (held <= 0) return (int)held;
    if (held < HEADER) return damaged(reader, error, "the file ends inside a record's header");
    const char *header = reader->block->data + reader->start;
    if (!checksum_follows(header, 8))
        return damaged(reader, error,
                       reader->offset ? "a record's length fails its checksum"
                                      : "not a TFRecord file: no valid header");
    uint64_t size;
    memcpy(&size, header, sizeof size);
    if (size > (uint64_t)reader->longest) {
        pl_error_set(error, PL_DATA_ERROR,
                     "a record of %" PRIu64 " bytes is over max_record_bytes=%" PRId64, size,
                     reader->longest);
        return -1;
    }
    size_t whole = HEADER + size + FOOTER;
    held = gather(reader, whole, error);
    if (held < 0) return -1;
    if ((size_t)held < whole) return damaged(reader, error, "the file ends inside the record");
    const char *data = reader->block->data + reader->start + HEADER;
    if (!checksum_follows(data, size))
        return damaged(reader, error, "the record fails its checksum");
    *record = (pl_item){data, size, pl_retain(reader->block)};
    reader->start += whole;
    reader->offset += (int64_t)whole;
    return 1;
}
