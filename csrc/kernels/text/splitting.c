/* The methods of `str` and `bytes` that give a list of parts. */
#include <stdlib.h>

#include "kernels/text/methods.h"

/* Borrowed parts of one string. */
typedef struct {
    pl_item *items;
    int64_t count, capacity;
} parts;

static inline bool add(parts *found, pl_item part) {
    if (found->count == found->capacity) {
        int64_t capacity = 2 * found->capacity + 64;
        pl_item *items = realloc(found->items, (size_t)capacity * sizeof *items);
        if (!items) return false;
        found->items = items, found->capacity = capacity;
    }
    found->items[found->count++] = part;
    return true;
}

typedef bool splitter(const pl_call *call, int64_t row, parts *found);

static void split_rows(pl_call *call, splitter *split, bool reversed) {
    parts found = {0};
    pl_buffer *alias = NULL; /* of an owner that several rows share, as other threads' rows may */
    PL_EACH_ROW(call, row) {
        found.count = 0;
        pl_item *into = split(call, row, &found) ? pl_output(call, 0, row, &found.count) : NULL;
        if (!into) {
            pl_fall_back(call, row);
            continue;
        }
        pl_buffer *owner = pl_text(call, 0, row).owner;
        if (!alias && owner && owner == pl_text(call, 0, call->rows - 1).owner &&
            row < call->rows - 1)
            alias = pl_buffer_alias(owner);
        if (alias && alias->original == owner) owner = alias;
        for (int64_t i = 0; i < found.count; i++) {
            into[i] = found.items[reversed ? found.count - 1 - i : i];
            into[i].owner = owner;
        }
        pl_retain_many(owner, found.count);
    }
    pl_release(alias);
    free(found.items);
}

/* Where the word at one end of `text` meets white space, or -1 if there is none. */
static int64_t end_of_word(pl_item text, bool is_str, bool from_right) {
    for (size_t at = from_right ? text.size : 0; from_right ? at : at < text.size;) {
        size_t before = at;
        uint32_t c = from_right ? pl_previous_character(text, &at, is_str)
                                : pl_next_character(text, &at, is_str);
        if (pl_is_white_space(c, is_str)) return (int64_t)before;
    }
    return -1;
}

/* Whether a byte may start white space or follow that start. It is true for few others. */
static bool may_be_space(char byte, bool is_str) {
    return is_str ? (signed char)byte <= ' ' : (uint8_t)byte <= ' ';
}

/* The usual case, in one pass. */
static bool split_all_words(pl_item text, bool is_str, parts *found) {
    size_t start = 0;
    for (size_t at = 0; at < text.size;) {
        while (at < text.size && !may_be_space(text.data[at], is_str)) at++;
        size_t end = at;
        if (at == text.size || !pl_is_white_space(pl_next_character(text, &at, is_str), is_str))
            continue;
        if (end > start && !add(found, pl_part(text, start, end))) return false;
        start = at;
    }
    return start == text.size || add(found, pl_part(text, start, text.size));
}

static bool split(const pl_call *call, int64_t row, parts *found) {
    bool at_spaces = call->inputs == 2, is_str = pl_is_str(call), from_right = call->params[1].i;
    pl_item text = pl_text(call, 0, row), separator = {0};
    if (!at_spaces && !(separator = pl_text(call, 2, row)).size) return false;
    int64_t most = pl_input_int(call, 1, row);
    if (at_spaces && most < 0 && !from_right) return split_all_words(text, is_str, found);
    for (;;) {
        if (at_spaces && !(text = pl_trim(text, NULL, is_str, from_right)).size) return true;
        if (found->count == most) return add(found, text);
        int64_t at = at_spaces ? end_of_word(text, is_str, from_right)
                               : pl_find(text, separator, from_right);
        if (at < 0) return add(found, text);
        pl_item head = pl_part(text, 0, (size_t)at);
        pl_item tail = pl_part(text, (size_t)at + separator.size, text.size);
        if (!add(found, from_right ? tail : head)) return false;
        text = from_right ? head : tail;
    }
}

/* Inputs: the most splits, and any separator. Parameter: whether to start from the right. */
PL_KERNEL(text_split) { split_rows(call, split, call->params[1].i); }

static bool ends_line(uint32_t c, bool is_str) {
    return c == '\n' || c == '\r' ||
           (is_str && (c == '\v' || c == '\f' || (c >= 0x1C && c <= 0x1E) || c == 0x85 ||
                       c == 0x2028 || c == 0x2029));
}

/* Steps over words of eight bytes that are all ASCII from the space up. */
static size_t skip_printable(pl_item text, size_t at) {
    for (uint64_t word; text.size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if ((word | (word - 0x2020202020202020u)) & 0x8080808080808080u) break;
    }
    return at;
}

static bool split_lines(const pl_call *call, int64_t row, parts *found) {
    pl_item text = pl_text(call, 0, row);
    size_t start = 0;
    for (size_t at = 0; (at = skip_printable(text, at)) < text.size;) {
        size_t end = at;
        uint32_t c = pl_next_character(text, &at, pl_is_str(call));
        if (!ends_line(c, pl_is_str(call))) continue;
        at += c == '\r' && at < text.size && text.data[at] == '\n';
        if (!add(found, pl_part(text, start, call->params[1].i ? at : end))) return false;
        start = at;
    }
    return start == text.size || add(found, pl_part(text, start, text.size));
}

/* Parameter: whether to keep the line ends. */
PL_KERNEL(text_lines) { split_rows(call, split_lines, false); }

static bool split_characters(const pl_call *call, int64_t row, parts *found) {
    pl_item text = pl_text(call, 0, row);
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        pl_next_character(text, &end, pl_is_str(call));
        if (!add(found, pl_part(text, start, end))) return false;
    }
    return true;
}

PL_KERNEL(text_characters) { split_rows(call, split_characters, false); }
