/* What the kernels for Python's `str` and `bytes` methods share. Each of their inputs is one string
   or number. The first parameter says whether the strings are `str`, and so UTF-8. */
#ifndef PL_METHODS_H
#define PL_METHODS_H

#include "formats/text.h"
#include "kernels/text/strings.h"

/* Computes one row's result, or gives false to leave the row to Python. */
typedef bool pl_method(pl_call *call, int64_t row, void *into);

static inline void pl_apply_method(pl_call *call, pl_method *method) {
    char *into = pl_output_all(call, 0, NULL);
    PL_EACH_ROW(call, row)
        if (!method(call, row, into + row * call->out[0]->row_stride)) pl_fall_back(call, row);
}

static inline bool pl_is_str(const pl_call *call) { return call->params[0].i; }

/* A borrowed string, whose data is never NULL. */
static inline pl_item pl_text(const pl_call *call, int index, int64_t row) {
    const pl_item *text = pl_input_string(call, index, row);
    return text->size ? *text : (pl_item){"", 0, NULL};
}

static inline pl_item pl_part(pl_item text, size_t start, size_t end) {
    return (pl_item){text.data + start, end - start, text.owner};
}

static inline bool pl_give(void *into, pl_item text) {
    *(pl_item *)into = text;
    pl_retain(text.owner);
    return true;
}

static inline bool pl_is_ascii(pl_item text) {
    return pl_ascii_prefix(text.data, text.size) == text.size;
}

static inline bool pl_continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/* Returns the character at `*at`, and steps over it. */
static inline uint32_t pl_next_character(pl_item text, size_t *at, bool is_str) {
    uint32_t code = (uint8_t)text.data[(*at)++];
    if (!is_str || code < 0xC0) return code;
    int more = 1 + (code >= 0xE0) + (code >= 0xF0);
    code &= 0x3Fu >> more;
    for (; more && *at < text.size; more--) code = code << 6 | (text.data[(*at)++] & 0x3F);
    return code;
}

/* Returns the character that ends at `*at`, and steps back over it. */
static inline uint32_t pl_previous_character(pl_item text, size_t *at, bool is_str) {
    while (--*at && is_str && pl_continues_character(text.data[*at])) {
    }
    return pl_next_character(text, &(size_t){*at}, is_str);
}

static inline bool pl_is_white_space(uint32_t c, bool is_str) {
    if (c <= ' ') return pl_is_space((char)c) || (is_str && c >= 0x1C);
    return is_str && c >= 0x85 &&
           (c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
            c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000);
}

/* Where `part` first or last starts in `text`, in bytes; or -1. */
int64_t pl_find(pl_item text, pl_item part, bool from_right);
/* Removes any of `characters`, or with NULL white space, from one end. */
pl_item pl_trim(pl_item text, const pl_item *characters, bool is_str, bool from_right);

#endif
