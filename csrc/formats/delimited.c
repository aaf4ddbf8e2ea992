#include "formats/delimited.h"

#include <string.h>

/* Returns `end` if `wanted` is not found. */
static const char *find(const char *at, const char *end, char wanted) {
    const char *found = at < end ? memchr(at, wanted, (size_t)(end - at)) : NULL;
    return found ? found : end;
}

int64_t pl_count_newlines(const char *text, size_t size, char newline) {
    int64_t count = 0;
    for (const char *end = text + size; (text = find(text, end, newline)) < end; text++) count++;
    return count;
}

/* Returns the quote that closes the one at `at`, or `end`. A doubled quote is an escape. */
static const char *closing_quote(const char *at, const char *end, char quote) {
    for (at = find(at + 1, end, quote); end - at > 1 && at[1] == quote;)
        at = find(at + 2, end, quote);
    return at;
}

static bool ends_cell(const char *at, const char *end, char delimiter) {
    while (at < end && *at == ' ' && delimiter != ' ') at++;
    return at == end || *at == delimiter || *at == '\r' || *at == '\n';
}

int64_t pl_find_records(const char *text, size_t size, pl_dialect dialect, int64_t *ends,
                        int64_t *lines, uint8_t *misquoted) {
    const char *end = text + size, *record = text;
    const char *quote = dialect.quote ? find(text, end, dialect.quote) : end;
    const char *newline = find(text, end, dialect.newline);
    int64_t count = 0, line = 0;
    while (newline < end) {
        if (quote > newline) {
            record = newline + 1;
            ends[count] = record - text;
            lines[count++] = ++line;
            newline = find(record, end, dialect.newline);
            continue;
        }
        if (quote == record || quote[-1] == dialect.delimiter) {
            quote = closing_quote(quote, end, dialect.quote);
            misquoted[count] |= quote < end && !ends_cell(quote + 1, end, dialect.delimiter);
        }
        if (quote == end) break;
        for (; newline < quote; newline = find(newline + 1, end, dialect.newline)) line++;
        quote = find(quote + 1, end, dialect.quote);
    }
    return count;
}

void pl_flag_blank_records(const char *text, pl_dialect dialect, const int64_t *ends, int64_t count,
                           uint8_t *blank) {
    for (int64_t i = 0; i < count; i++) {
        const char *at = text + (i ? ends[i - 1] : 0), *end = text + ends[i];
        for (; at < end; at++) {
            bool is_empty_quotation = dialect.quote && end - at > 2 && at[0] == dialect.quote &&
                                      at[1] == dialect.quote && at[2] != dialect.quote;
            if (is_empty_quotation) at++;
            else if (!*at || (*at != dialect.delimiter && !strchr(" \t\r\n", *at))) break;
        }
        blank[i] = at == end;
    }
}

static inline uint8_t follows_needless_zero(uint8_t c) {
    return ((uint8_t)(c - '0') < 10) | ((c | 32) == 'x');
}

/* Branchless, so that it is vectorised. Most blocks need no closer look. */
static bool may_have_padding(const uint8_t *text, size_t size, uint8_t delimiter) {
    uint8_t found = size && text[0] == '0';
    for (size_t i = 2; i < size; i++)
        found |= ((text[i - 2] == delimiter) | (text[i - 2] <= '"')) & (text[i - 1] == '0') &
                 follows_needless_zero(text[i]);
    return found;
}

void pl_flag_zero_padded(const char *text, size_t size, pl_dialect dialect, uint8_t *padded,
                         int64_t columns) {
    if (!may_have_padding((const uint8_t *)text, size, (uint8_t)dialect.delimiter)) return;
    const char *end = text + size;
    int64_t column = 0;
    for (const char *at = text; at < end;) {
        bool is_quoted = dialect.quote && *at == dialect.quote;
        const char *first = at + is_quoted;
        while (first < end && *first == ' ' && dialect.delimiter != ' ') first++;
        if (column < columns && end - first > 1 && *first == '0')
            padded[column] |= follows_needless_zero((uint8_t)first[1]);
        if (is_quoted) at = closing_quote(at, end, dialect.quote);
        while (at < end && *at != dialect.delimiter && *at != dialect.newline) at++;
        if (at < end) column = *at++ == dialect.newline ? 0 : column + 1;
    }
}
