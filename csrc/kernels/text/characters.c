/* The methods of `str` and `bytes` that look each character up in a table, which is input 1.
   Characters past the end of a table share its last entry. */
#include "kernels/text/methods.h"

/* An entry holds the replacement, and in its last byte the size of that or one of these. */
typedef struct {
    char bytes[7];
    uint8_t size;
} replacement;
enum { KEEP = 254, LEAVE_TO_PYTHON };

static bool translate(pl_call *call, int64_t row, void *into) {
    const replacement *table = (const void *)call->in[1]->dense.data;
    uint32_t last = (uint32_t)call->in[1]->dense.shape[0] - 1;
    pl_item text = pl_text(call, 0, row);
    size_t growth = (size_t)call->params[pl_is_ascii(text) ? 1 : 2].i;
    /* Whole entries are copied, so the last may reach past the end. */
    char *start = pl_new_string(call, into, text.size * growth + sizeof *table), *end = start;
    if (!start) return false;
    const bool is_str = pl_is_str(call);
    for (size_t at = 0; at < text.size;) {
        size_t before = at;
        uint32_t c = pl_next_character(text, &at, is_str);
        const replacement *entry = table + PL_MIN(c, last);
        if (entry->size < KEEP) end = (char *)memcpy(end, entry, sizeof *entry) + entry->size;
        else if (entry->size != KEEP) return false;
        else
            while (before < at) *end++ = text.data[before++];
    }
    ((pl_item *)into)->size = (size_t)(end - start);
    return true;
}

/* For bytes, and a table that gives at most one byte for each. */
static bool translate_or_drop(pl_call *call, int64_t row, void *into) {
    const replacement *table = (const void *)call->in[1]->dense.data;
    pl_item text = pl_text(call, 0, row);
    char *restrict changed = pl_new_string(call, into, text.size);
    size_t size = 0;
    for (size_t i = 0; changed && i < text.size; i++) {
        const replacement *entry = table + (uint8_t)text.data[i];
        changed[size] = entry->bytes[0];
        size += entry->size;
    }
    if (changed) ((pl_item *)into)->size = size;
    return changed;
}

/* The common case: ASCII text, and a table that gives one byte for each of its characters. */
static bool translate_one_to_one(pl_call *call, int64_t row, void *into) {
    const replacement *table = (const void *)call->in[1]->dense.data;
    pl_item text = pl_text(call, 0, row);
    if (!pl_is_ascii(text)) return translate(call, row, into);
    if (call->params[3].i) return pl_change_case(call, &text, (char)call->params[3].i, into);
    char *restrict changed = pl_new_string(call, into, text.size);
    for (size_t i = 0; changed && i < text.size; i++)
        changed[i] = table[(uint8_t)text.data[i]].bytes[0];
    return changed;
}

enum { ANY_TABLE, ONE_TO_ONE_IN_ASCII, NEVER_GROWS };

/* Parameters: the most bytes that one byte can become, in ASCII text and in any text; the first
   letter, if all that the table does to ASCII is to change the case of 26; and the table's form. */
PL_KERNEL(text_translate) {
    int64_t form = call->params[4].i;
    if (form == ONE_TO_ONE_IN_ASCII) pl_apply_method(call, translate_one_to_one);
    else if (form == NEVER_GROWS && !pl_is_str(call)) pl_apply_method(call, translate_or_drop);
    else pl_apply_method(call, translate);
}

enum { PASSES = 1, SPOILS = 2, UNKNOWN = 4 };

static bool classify(pl_call *call, int64_t row, void *into) {
    const uint8_t *table = (const void *)call->in[1]->dense.data;
    uint32_t last = (uint32_t)call->in[1]->dense.shape[0] - 1;
    pl_item text = pl_text(call, 0, row);
    int seen = call->params[1].i ? PASSES : 0;
    size_t at = 0;
    /* Eight at a time, while they are ASCII. No such character is unknown. */
    for (uint64_t word; text.size - at >= sizeof word && seen < SPOILS; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        if (word & 0x8080808080808080u) break;
        for (int i = 0; i < 8; i++) seen |= table[(uint8_t)text.data[at + i]];
    }
    while (at < text.size && seen < SPOILS) {
        uint32_t c = pl_next_character(text, &at, pl_is_str(call));
        seen |= table[PL_MIN(c, last)];
    }
    *(bool *)into = seen == PASSES;
    return seen < UNKNOWN;
}

/* Whether some character passes and none spoils. Parameter: whether empty text passes. */
PL_KERNEL(text_classify) { pl_apply_method(call, classify); }
