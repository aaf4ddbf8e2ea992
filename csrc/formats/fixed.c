#include "formats/fixed.h"

#include <inttypes.h>

static bool skip_header(pl_reader *reader, pl_error *error) {
    int64_t size = reader->framing->header_bytes, held = 1;
    while (reader->offset < size && (held = pl_reader_gather(reader, 1, error)) > 0)
        pl_reader_consume(reader, (size_t)PL_MIN(held, size - reader->offset));
    if (!held)
        pl_error_set(error, PL_DATA_ERROR, "the file is shorter than header_bytes=%" PRId64, size);
    return held > 0;
}

static int next_record(pl_reader *reader, pl_item *record, pl_error *error) {
    int64_t size = reader->framing->record_bytes, footer = reader->framing->footer_bytes;
    int64_t held = pl_reader_gather(reader, (size_t)(size + footer), error);
    if (held < 0) return PL_BROKEN;
    if (held == footer) return PL_END;
    if (held < size + footer) {
        pl_error_set(error, PL_DATA_ERROR,
                     "the file ends with %" PRId64 " bytes, but record_bytes=%" PRId64
                     " and footer_bytes=%" PRId64,
                     held, size, footer);
        return PL_BROKEN;
    }
    *record = (pl_item){pl_unread(reader), (size_t)size, pl_retain(reader->block)};
    pl_reader_consume(reader, (size_t)size);
    return PL_RECORD;
}

pl_framing pl_fixed_framing(int64_t record_bytes, int64_t header_bytes, int64_t footer_bytes) {
    return (pl_framing){PL_HOLDS_ANY_BYTES,
                        skip_header,
                        next_record,
                        .width = 1,
                        .record_bytes = record_bytes,
                        .header_bytes = header_bytes,
                        .footer_bytes = footer_bytes};
}
