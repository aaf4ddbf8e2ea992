/* The methods of `str` and `bytes` that search, cut and combine. */
#include "kernels/text/methods.h"

typedef char byte_vector __attribute__((vector_size(16), aligned(1), may_alias));

/* For a short part, `memmem` spends longer on its tables than on most searches. This tests the
   first and last bytes at 16 places at once. */
static int64_t find_short(pl_item text, pl_item part) {
    size_t last = part.size - 1, places = text.size - last;
    for (size_t at = 0; at < places; at += sizeof(byte_vector)) {
        uint64_t hits[2] = {UINT64_MAX, UINT64_MAX};
        if (places - at >= sizeof(byte_vector)) {
            byte_vector starts = *(const byte_vector *)(text.data + at);
            byte_vector ends = *(const byte_vector *)(text.data + at + last);
            byte_vector both = (byte_vector)((starts == part.data[0]) & (ends == part.data[last]));
            memcpy(hits, &both, sizeof hits);
        }
        for (size_t half = 0; half < 2; half++)
            for (uint64_t bits = hits[half] & 0x0101010101010101u; bits; bits &= bits - 1) {
                size_t place = at + 8 * half + (size_t)__builtin_ctzll(bits) / 8, same = 0;
                if (place >= places) return -1;
                while (same <= last && text.data[place + same] == part.data[same]) same++;
                if (same > last) return (int64_t)place;
            }
    }
    return -1;
}

int64_t pl_find(pl_item text, pl_item part, bool from_right) {
    if (part.size > text.size) return -1;
    if (!part.size) return from_right ? (int64_t)text.size : 0;
    if (!from_right && part.size > 1 && part.size <= sizeof(byte_vector))
        return find_short(text, part);
    if (!from_right) {
        const char *found = part.size == 1 ? memchr(text.data, *part.data, text.size)
                                           : memmem(text.data, text.size, part.data, part.size);
        return found ? found - text.data : -1;
    }
    int64_t at = (int64_t)(text.size - part.size);
    while (at >= 0 && (text.data[at] != *part.data || memcmp(text.data + at, part.data, part.size)))
        at--;
    return at;
}

pl_item pl_trim(pl_item text, const pl_item *characters, bool is_str, bool from_right) {
    while (text.size) {
        size_t at = from_right ? text.size : 0;
        uint32_t c = (from_right ? pl_previous_character : pl_next_character)(text, &at, is_str);
        pl_item head = pl_part(text, 0, at), tail = pl_part(text, at, text.size);
        if (characters ? pl_find(*characters, from_right ? tail : head, false) < 0
                       : !pl_is_white_space(c, is_str))
            break;
        text = from_right ? head : tail;
    }
    return text;
}

static bool strip(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row), characters = pl_text(call, call->inputs - 1, row);
    for (int side = 0; side < 2; side++)
        if (call->params[1 + side].i)
            text = pl_trim(text, call->inputs > 1 ? &characters : NULL, pl_is_str(call), side);
    return pl_give(into, text);
}

/* Optional input: the characters. Parameters: whether to strip the left, and the right. */
PL_KERNEL(text_strip) { pl_apply_method(call, strip); }

static int64_t length_of(pl_item text, bool is_str) {
    return (int64_t)(is_str ? pl_count_characters(&text) : text.size);
}

static size_t skip_characters(pl_item text, size_t at, int64_t count) {
    while (count-- && at < text.size) pl_next_character(text, &at, true);
    return at;
}

/* Narrows `text` to the bounds in two inputs. Returns its start, or -1 if that is past its end. */
static int64_t narrow(const pl_call *call, int64_t row, int first_input, pl_item *text) {
    int64_t start = pl_input_int(call, first_input, row);
    int64_t end = pl_input_int(call, first_input + 1, row);
    if (!start && end >= (int64_t)text->size) return 0;
    int64_t length = length_of(*text, pl_is_str(call));
    start = start < 0 ? PL_MAX(0, start + length) : start;
    end = end < 0 ? PL_MAX(0, end + length) : PL_MIN(end, length);
    if (start > end) return text->size = 0, -1;
    bool has_wide = length != (int64_t)text->size;
    size_t from = has_wide ? skip_characters(*text, 0, start) : (size_t)start;
    size_t to = has_wide ? skip_characters(*text, from, end - start) : (size_t)end;
    *text = pl_part(*text, from, to);
    return start;
}

static bool slice(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row);
    narrow(call, row, 1, &text);
    return pl_give(into, text);
}

/* Inputs: the start and the end. */
PL_KERNEL(text_slice) { pl_apply_method(call, slice); }

static bool reverse(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row);
    char *reversed = pl_new_string(call, into, text.size);
    if (!reversed) return false;
    size_t at = 0, plain = pl_is_str(call) ? pl_ascii_prefix(text.data, text.size) : text.size;
    for (uint64_t word; at + sizeof word <= plain; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        word = __builtin_bswap64(word);
        memcpy(reversed + text.size - at - sizeof word, &word, sizeof word);
    }
    for (size_t start = at; at < text.size; start = at) {
        pl_next_character(text, &at, pl_is_str(call));
        for (size_t i = start; i < at; i++) reversed[text.size - at + i - start] = text.data[i];
    }
    return true;
}

PL_KERNEL(text_reverse) { pl_apply_method(call, reverse); }

static int64_t count_byte(pl_item text, char byte) {
    int64_t count = 0;
    for (size_t first = 0; first < text.size; first += 240) {
        uint8_t partial = 0;
        for (size_t i = first; i < PL_MIN(text.size, first + 240); i++)
            partial += text.data[i] == byte;
        count += partial;
    }
    return count;
}

/* Counts up to `most` matches that do not overlap, or all if that is negative. */
static int64_t count_matches(pl_item text, pl_item part, int64_t most) {
    int64_t count = 0;
    if (part.size == 1 && most < 0) return count_byte(text, *part.data);
    for (int64_t at; count != most && (at = pl_find(text, part, false)) >= 0; count++)
        text = pl_part(text, (size_t)at + part.size, text.size);
    return count;
}

enum { FIND, RFIND, COUNT, STARTSWITH, ENDSWITH };

static bool search(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row), part = pl_text(call, 1, row);
    int64_t method = call->params[1].i, start = narrow(call, row, 2, &text), *result = into;
    if (start < 0 || part.size > text.size) {
        *result = method <= RFIND ? -1 : 0;
    } else if (method <= RFIND) {
        int64_t at = pl_find(text, part, method == RFIND);
        *result = at < 0 ? -1 : start + length_of(pl_part(text, 0, (size_t)at), pl_is_str(call));
    } else if (method == COUNT) {
        *result = part.size ? count_matches(text, part, -1) : length_of(text, pl_is_str(call)) + 1;
    } else {
        size_t at = method == ENDSWITH ? text.size - part.size : 0;
        *result = !memcmp(text.data + at, part.data, part.size);
    }
    return true;
}

/* Inputs: the part, the start and the end. Parameter: the method. Gives an int64. */
PL_KERNEL(text_search) { pl_apply_method(call, search); }

static char *append(char *end, pl_item text) {
    pl_copy_bytes(end, text.data, text.size);
    return end + text.size;
}

static bool replace(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row), old = pl_text(call, 1, row), new = pl_text(call, 2, row);
    if (!old.size) return false;
    int64_t count = count_matches(text, old, pl_input_int(call, 3, row));
    if (!count) return pl_give(into, text);
    size_t added = (size_t)pl_product(count, (int64_t)new.size);
    char *end = pl_new_string(call, into, text.size - (size_t)count * old.size + added);
    if (!end) return false;
    if (old.size == 1 && new.size == 1 && pl_input_int(call, 3, row) < 0) {
        const char *restrict from = text.data, before = *old.data, after = *new.data;
        for (size_t i = 0; i < text.size; i++) end[i] = from[i] == before ? after : from[i];
        return true;
    }
    while (count--) {
        size_t at = (size_t)pl_find(text, old, false);
        end = append(append(end, pl_part(text, 0, at)), new);
        text = pl_part(text, at + old.size, text.size);
    }
    return append(end, text);
}

/* Inputs: the old part, the new one, and the most replacements. */
PL_KERNEL(text_replace) { pl_apply_method(call, replace); }

static bool concatenate(pl_call *call, int64_t row, void *into) {
    size_t size = 0;
    for (int i = 0; i < call->inputs; i++) size += pl_text(call, i, row).size;
    for (int i = 0; i < call->inputs; i++)
        if (pl_text(call, i, row).size == size) return pl_give(into, pl_text(call, i, row));
    char *end = pl_new_string(call, into, size);
    for (int i = 0; end && i < call->inputs; i++) end = append(end, pl_text(call, i, row));
    return end;
}

PL_KERNEL(text_concatenate) { pl_apply_method(call, concatenate); }

static char *append_copies(char *end, pl_item text, int64_t count) {
    if (text.size == 1) return (char *)memset(end, *text.data, (size_t)count) + count;
    while (text.size && count--) end = append(end, text);
    return end;
}

static bool surround(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row), filling = pl_text(call, 1, row);
    int64_t before = PL_MAX(0, pl_input_int(call, 2, row));
    int64_t after = PL_MAX(0, pl_input_int(call, 3, row)), size = (int64_t)filling.size;
    if (!before && !after) return pl_give(into, text);
    if (PL_MAX(pl_product(before, size), pl_product(after, size)) > INT64_MAX / 8) return false;
    char *end = pl_new_string(call, into, text.size + (size_t)(before * size + after * size));
    return end && append_copies(append(append_copies(end, filling, before), text), filling, after);
}

/* Inputs: the filling, and how many copies of it go before the text and after it. */
PL_KERNEL(text_surround) { pl_apply_method(call, surround); }

static bool is_ascii(pl_call *call, int64_t row, void *into) {
    *(bool *)into = pl_is_ascii(pl_text(call, 0, row));
    return true;
}

PL_KERNEL(text_is_ascii) { pl_apply_method(call, is_ascii); }

static bool compare(pl_call *call, int64_t row, void *into) {
    pl_item a = pl_text(call, 0, row), b = pl_text(call, 1, row);
    int order = memcmp(a.data, b.data, PL_MIN(a.size, b.size));
    *(int64_t *)into = order ? order : (int64_t)a.size - (int64_t)b.size;
    return true;
}

/* Gives an int64 with the sign of the order. UTF-8 sorts as its characters do. */
PL_KERNEL(text_compare) { pl_apply_method(call, compare); }

static bool check_utf8(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row);
    return pl_is_utf8(text.data, text.size) && pl_give(into, text);
}

PL_KERNEL(text_require_utf8) { pl_apply_method(call, check_utf8); }

static bool code_of(pl_call *call, int64_t row, void *into) {
    pl_item text = pl_text(call, 0, row);
    size_t at = 0;
    if (text.size) *(int64_t *)into = pl_next_character(text, &at, pl_is_str(call));
    return at && at == text.size;
}

PL_KERNEL(text_ord) { pl_apply_method(call, code_of); }

static bool character_of(pl_call *call, int64_t row, void *into) {
    int64_t code = pl_input_int(call, 0, row);
    if (code < 0 || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    char *text = pl_new_string(call, into, (size_t)more + 1);
    if (!text) return false;
    for (int at = more; at; at--, code >>= 6) text[at] = (char)(0x80 | (code & 0x3F));
    text[0] = (char)(more ? 0xFF80 >> more | code : code);
    return true;
}

PL_KERNEL(text_chr) { pl_apply_method(call, character_of); }

static bool in_decimal(pl_call *call, int64_t row, void *into) {
    char digits[sizeof "-9223372036854775808"], *end = digits + sizeof digits, *first = end;
    int64_t number = pl_input_int(call, 0, row);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0) *--first = '-';
    char *text = pl_new_string(call, into, (size_t)(end - first));
    return text && memcpy(text, first, (size_t)(end - first));
}

PL_KERNEL(text_of_integer) { pl_apply_method(call, in_decimal); }
