/* Reads the protocol buffer wire format, never past the end. */
#ifndef PL_WIRE_H
#define PL_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const uint8_t *at, *end;
} pl_span;

enum { PL_VARINT = 0, PL_FIXED64 = 1, PL_DELIMITED = 2, PL_FIXED32 = 5 };

typedef struct {
    uint64_t number;
    int wire_type;
    pl_span bytes; /* of the value, without its length */
} pl_field;

static inline size_t pl_span_size(pl_span span) { return (size_t)(span.end - span.at); }

/* These return false if the bytes are malformed. */
static inline bool pl_read_varint(pl_span *span, uint64_t *value) {
    if (span->at < span->end && *span->at < 128) return *value = *span->at++, true;
    *value = 0;
    for (int shift = 0; shift < 64 && span->at < span->end; shift += 7) {
        uint8_t byte = *span->at++;
        *value |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return true;
    }
    return false;
}

static inline bool pl_read_field(pl_span *span, pl_field *field) {
    uint64_t tag, size;
    const uint8_t *at = span->at;
    /* Most fields are short and delimited. */
    if (span->end - at >= 2 && (at[0] & 0x87) == PL_DELIMITED && at[0] > 8 && at[1] < 128) {
        if (at[1] > span->end - at - 2) return false;
        span->at = at + 2 + at[1];
        *field = (pl_field){at[0] >> 3, PL_DELIMITED, {at + 2, span->at}};
        return true;
    }
    if (!pl_read_varint(span, &tag) || tag < 8) return false;
    field->number = tag >> 3;
    field->wire_type = (int)(tag & 7);
    if (field->wire_type == PL_VARINT) {
        field->bytes.at = span->at;
        bool whole = pl_read_varint(span, &size);
        field->bytes.end = span->at;
        return whole;
    }
    if (field->wire_type == PL_FIXED32) size = 4;
    else if (field->wire_type == PL_FIXED64) size = 8;
    else if (field->wire_type != PL_DELIMITED || !pl_read_varint(span, &size)) return false;
    if (size > pl_span_size(*span)) return false;
    field->bytes = (pl_span){span->at, span->at + size};
    span->at += size;
    return true;
}

/* One entry of a map from strings to messages. Either part may be absent, and is then empty. */
static inline bool pl_read_entry(pl_span entry, pl_span *key, pl_span *value) {
    *key = *value = (pl_span){entry.at, entry.at};
    for (pl_field field; entry.at < entry.end;) {
        if (!pl_read_field(&entry, &field)) return false;
        if (field.number > 2) continue;
        if (field.wire_type != PL_DELIMITED) return false;
        *(field.number == 1 ? key : value) = field.bytes;
    }
    return true;
}

static inline pl_span pl_span_of(const void *data, size_t size) {
    const uint8_t *bytes = size ? data : (const void *)"";
    return (pl_span){bytes, bytes + size};
}

#endif
