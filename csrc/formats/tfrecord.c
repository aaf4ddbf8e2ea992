#include "formats/tfrecord.h"

#include <string.h>

#include "formats/crc32c.h"

enum { HEADER = 12, FOOTER = 4, LARGE_RECORD = 32 << 10 };

/* With its header and footer, or 0 if the header is not valid. */
static uint64_t size_of(const char *header) {
    uint64_t size;
    memcpy(&size, header, sizeof size);
    return pl_masked_crc_follows(header, sizeof size) && size <= INT64_MAX ? HEADER + size + FOOTER
                                                                           : 0;
}

static bool is_intact(const char *record, size_t size) {
    return pl_masked_crc_follows(record + HEADER, size - HEADER - FOOTER);
}

static int read_record(pl_reader *reader, pl_item *record, pl_error *error) {
    int64_t held = pl_reader_gather(reader, HEADER, error);
    if (held <= 0) return (int)held;
    if (held < HEADER)
        return pl_reader_damaged(reader, error, "the file ends inside a record's header");
    size_t whole = size_of(pl_unread(reader)), size = whole - HEADER - FOOTER;
    if (!whole)
        return pl_reader_damaged(reader, error,
                                 reader->offset ? "a record's length fails its checksum"
                                                : "not a TFRecord file: no valid header");
    if (size > (uint64_t)reader->framing->longest) return pl_reader_too_long(reader, error, size);
    held = pl_reader_gather(reader, whole, error);
    if (held < 0) return PL_BROKEN;
    if ((size_t)held < whole)
        return pl_reader_damaged(reader, error, "the file ends inside the record");
    if (!is_intact(pl_unread(reader), whole))
        return pl_reader_damaged(reader, error, "the record fails its checksum");
    *record = (pl_item){pl_unread(reader) + HEADER, size, pl_retain(reader->block)};
    pl_reader_consume(reader, whole);
    reader->has_large_records = size >= LARGE_RECORD;
    return PL_RECORD;
}

static int next_record(pl_reader *reader, pl_item *record, pl_error *error) {
    static const pl_sized_records format = {HEADER, size_of, is_intact};
    if (!reader->has_large_records) return read_record(reader, record, error);
    uint64_t longest = (uint64_t)reader->framing->longest + HEADER + FOOTER;
    pl_buffer *whole =
        pl_read_ahead_take(&reader->ahead, &format, reader->source, reader->offset, longest);
    if (!whole) return read_record(reader, record, error);
    if (!pl_reader_skip(reader, (int64_t)whole->size, error)) return pl_release(whole), PL_BROKEN;
    *record = (pl_item){whole->data + HEADER, whole->size - HEADER - FOOTER, whole};
    return PL_RECORD;
}

pl_framing pl_tfrecord_framing(int64_t longest) {
    return (pl_framing){PL_HOLDS_TFRECORDS, .next = next_record, .width = 1, .longest = longest};
}
