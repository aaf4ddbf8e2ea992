#include "formats/scalar_examples.h"

typedef size_t matcher(const pl_short_entry *entry, pl_span message);
typedef bool varint_reader(const uint8_t *end, size_t size, uint64_t *value);

/* The entries of an Example that has nothing else; or an empty span. */
static inline pl_span entries_of(const pl_item *record) {
    pl_span message = pl_span_of(record->data, record->size);
    pl_field field;
    bool is_plain = message.at != message.end && pl_read_field(&message, &field) &&
                    field.number == 1 && field.wire_type == PL_DELIMITED &&
                    message.at == message.end;
    return is_plain ? field.bytes : (pl_span){0};
}

/* For the last entry, which may be too short for a matcher's loads. */
static __attribute__((noinline)) size_t match_tail(const pl_short_entry *entry, pl_span message) {
    uint8_t copy[PL_SHORT_ENTRY_BYTES] = {0};
    size_t size = pl_span_size(message);
    if (size) memcpy(copy, message.at, size);
    return pl_match_short_entry(entry, (pl_span){copy, copy + size});
}

static __attribute__((noinline)) bool read_long_varint(const uint8_t *end, size_t size,
                                                       uint64_t *value) {
    pl_span bytes = {end - size, end};
    return pl_read_varint(&bytes, value) && bytes.at == end;
}

PL_INLINE bool store_next(const pl_scalar_feature *f, bool is_float, pl_span *message, int64_t row,
                          matcher *match, varint_reader *read_varint) {
    size_t size = __builtin_expect(pl_span_size(*message) >= 16, 1)
                      ? match(&f->entry, *message)
                      : match_tail(&f->entry, *message);
    if (is_float ? size != 4 : !size) return false;
    const uint8_t *end = message->at += is_float ? f->entry.size + 4 : 2 + (size_t)message->at[1];
    if (is_float) return memcpy(f->values + 4 * row, end - 4, 4);
    uint64_t *value = (uint64_t *)f->values + row;
    return __builtin_expect(read_varint(end, size, value), 1) || read_long_varint(end, size, value);
}

PL_INLINE bool parse(const pl_scalar_feature *f, int count, pl_span a, pl_span b, int64_t row,
                     matcher *match, varint_reader *read_varint) {
#define BOTH(IS_FLOAT) \
    (store_next(f, IS_FLOAT, &a, row, match, read_varint) && \
     store_next(f, IS_FLOAT, &b, row + 1, match, read_varint))
    for (const pl_scalar_feature *end = f + count; f < end; f++)
        if (!(f->is_float ? BOTH(true) : BOTH(false))) return false;
    return a.at == a.end && b.at == b.end;
}

#ifdef PL_HAS_AVX2
PL_AVX512 static bool parse_avx512(const pl_scalar_feature *features, int count, pl_span a,
                                   pl_span b, int64_t row) {
    return parse(features, count, a, b, row, pl_match_short_entry_avx512,
                 pl_read_short_varint_avx512);
}
#endif

bool pl_parse_scalar_examples(const pl_scalar_feature *features, int count, const pl_item *first,
                              const pl_item *second, int64_t row) {
    pl_span a = entries_of(first), b = entries_of(second);
#ifdef PL_HAS_AVX2
    if (pl_use_avx512) return parse_avx512(features, count, a, b, row);
#endif
    return parse(features, count, a, b, row, pl_match_short_entry, pl_read_short_varint);
}
