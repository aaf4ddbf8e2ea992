#include "formats/text.h"

#include <inttypes.h>
#include <string.h>

enum { HEAD_BYTES = 64 << 10, LEAST_GROWTH = 4096 };

/* The size of the character that starts with a byte above 127, or 0 if it is not valid. */
static size_t wide_character(const uint8_t *at, size_t left) {
    size_t size = *at < 0xC2 ? 0 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : *at < 0xF5 ? 4 : 0;
    if (!size || size > left) return 0;
    /* These bounds rule out long forms, surrogates, and what lies past Unicode's end. */
    uint8_t low = *at == 0xE0 ? 0xA0 : *at == 0xF0 ? 0x90 : 0x80;
    uint8_t high = *at == 0xED ? 0x9F : *at == 0xF4 ? 0x8F : 0xBF;
    if (at[1] < low || at[1] > high) return 0;
    for (size_t i = 2; i < size; i++)
        if ((at[i] & 0xC0) != 0x80) return 0;
    return size;
}

size_t pl_ascii_prefix(const char *text, size_t size) {
    const uint64_t high_bits = 0x8080808080808080u;
    size_t at = 0;
    for (; size - at >= 64; at += 64) {
        uint64_t all = 0;
        for (size_t i = 0; i < 64; i += sizeof all) {
            uint64_t word;
            memcpy(&word, text + at + i, sizeof word);
            all |= word;
        }
        if (all & high_bits) break;
    }
    for (uint64_t word; size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        if (word & high_bits) break;
    }
    while (at < size && !(text[at] & 0x80)) at++;
    return at;
}

bool pl_is_utf8(const char *text, size_t size) {
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t at = pl_ascii_prefix(text, size), step; at < size; at += step) {
        uint64_t words[2] = {0x80, 0};
        if (size - at >= sizeof words) memcpy(words, bytes + at, sizeof words);
        if (!((words[0] | words[1]) & 0x8080808080808080u)) step = sizeof words;
        else step = bytes[at] < 0x80 ? 1 : wide_character(bytes + at, size - at);
        if (!step) return false;
    }
    return true;
}

bool pl_needs_decoding(const char *start, size_t size) {
    if (size >= 3 && !memcmp(start, "\xEF\xBB\xBF", 3)) return true;
    if (size < 2) return false;
    return !memcmp(start, "\xFF\xFE", 2) || !memcmp(start, "\xFE\xFF", 2) || memchr(start, 0, 2);
}

char pl_newline_of(const char *start, size_t size) {
    size = PL_MIN(size, HEAD_BYTES);
    bool only_returns = size && !memchr(start, '\n', size) && memchr(start, '\r', size - 1);
    return only_returns ? '\r' : '\n';
}

static bool begin_lines(pl_reader *reader, pl_error *error) {
    if (pl_reader_gather(reader, HEAD_BYTES, error) < 0 && !reader->end) return false;
    reader->newline = pl_newline_of(pl_unread(reader), reader->end);
    return true;
}

static bool begin_text(pl_reader *reader, pl_error *error) {
    if (!begin_lines(reader, error)) return false;
    return !pl_needs_decoding(pl_unread(reader), reader->end) ||
           pl_error_set(error, PL_UNSUPPORTED, "the text is not plain UTF-8");
}

static int next_line(pl_reader *reader, pl_item *line, pl_error *error) {
    size_t held = reader->end - reader->start, searched = 0;
    size_t longest = (size_t)reader->framing->longest;
    const char *end;
    while (!(end = memchr(pl_unread(reader) + searched, reader->newline, held - searched)) &&
           held <= longest + 1) {
        size_t wanted = PL_MIN(2 * held + LEAST_GROWTH, longest + 2);
        /* Lines that precede damage are returned before the error. */
        bool failed = pl_reader_refill(reader, wanted, error) < 0;
        searched = held;
        held = reader->end - reader->start;
        if (held == searched && failed) return PL_BROKEN;
        if (held == searched) break;
    }
    if (!held) return PL_END;
    const char *start = pl_unread(reader);
    size_t whole = end ? (size_t)(end - start) + 1 : held, size = whole - (end != NULL);
    size -= size && start[size - 1] == '\r';
    if (size > longest) {
        pl_error_set(error, PL_DATA_ERROR, "the line is over max_line_bytes=%zu", longest);
        return PL_BROKEN;
    }
    *line = (pl_item){start, size, pl_retain(reader->block)};
    pl_reader_consume(reader, whole);
    return PL_RECORD;
}

pl_framing pl_line_framing(int64_t longest, bool decodes) {
    return (pl_framing){PL_HOLDS_TEXT, decodes ? begin_text : begin_lines, next_line, .width = 1,
                        .longest = longest};
}
