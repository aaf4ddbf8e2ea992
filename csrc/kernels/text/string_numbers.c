/* Reads each string as a number of the result's type: a float, or an integer of 32 or 64 bits. */
#include <locale.h>
#include <stdlib.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

#include "kernels/text/strings.h"

enum { LONGEST_FLOAT = 1100 }; /* any double, written out in full */

static bool read_float(pl_item text, pl_kind kind, void *into) {
    char copy[LONGEST_FLOAT + 1], *end;
    if (!text.size || text.size > LONGEST_FLOAT) return false;
    memcpy(copy, text.data, text.size);
    copy[text.size] = 0;
    if (kind == PL_F32) *(float *)into = strtof(copy, &end);
    else *(double *)into = strtod(copy, &end);
    return end == copy + text.size;
}

static bool read_integer(pl_item text, pl_type type, void *into) {
    bool is_negative = text.size && *text.data == '-';
    size_t at = is_negative || (text.size && *text.data == '+');
    uint64_t value = 0, most = UINT64_MAX >> (64 - 8 * type.itemsize);
    if (type.kind == PL_I32 || type.kind == PL_I64) most = most / 2 + is_negative;
    else if (is_negative) return false;
    if (at == text.size) return false;
    for (; at < text.size; at++) {
        unsigned digit = (unsigned)(text.data[at] - '0');
        if (digit > 9 || value > (most - digit) / 10) return false;
        value = 10 * value + digit;
    }
    value = is_negative ? -value : value;
    memcpy(into, &value, (size_t)type.itemsize);
    return true;
}

static bool to_number(pl_call *call, const pl_item *text, void *into) {
    pl_type type = call->out[0]->type;
    bool is_float = type.kind >= PL_F32;
    if (is_float ? read_float(pl_stripped(text), type.kind, into)
                 : read_integer(pl_stripped(text), type, into))
        return true;
    return pl_error_set(call->error, PL_DATA_ERROR, "'%.*s' is not %s",
                        (int)PL_MIN(text->size, 200), text->size ? text->data : "",
                        is_float ? "a number" : "an integer that out_type can hold");
}

PL_KERNEL(string_to_number) {
    /* The program's own locale may have a decimal comma. */
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0), before = uselocale(plain);
    pl_each_string(call, to_number);
    uselocale(before);
    if (plain) freelocale(plain);
}

/* Writes each of a contiguous array of int64 or uint64 in decimal. */
PL_KERNEL(integers_as_strings) {
    PL_EACH_ROW(call, row) {
        const uint64_t *values = (const void *)pl_cell_data(call->in[0], row);
        pl_item *strings = pl_output(call, 0, row, pl_cell_view(call->in[0], row)->shape);
        for (int64_t i = 0, count = strings ? pl_string_count(call, row) : 0; i < count; i++) {
            char digits[20], *end = digits + sizeof digits, *at = end;
            bool is_negative = call->in[0]->type.kind == PL_I64 && (int64_t)values[i] < 0;
            uint64_t rest = is_negative ? -values[i] : values[i];
            do *--at = (char)('0' + rest % 10);
            while (rest /= 10);
            if (is_negative) *--at = '-';
            char *into = pl_new_string(call, strings + i, (size_t)(end - at));
            if (!into) {
                pl_fall_back(call, row);
                break;
            }
            memcpy(into, at, (size_t)(end - at));
        }
    }
}
