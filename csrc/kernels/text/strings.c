/* Kernels that give one result for each string. */
#include "kernels/text/strings.h"

#include "formats/farmhash.h"
#include "formats/text.h"

enum { LONGEST_IN_ARENA = 4096 };

void pl_each_string(pl_call *call, pl_string_step *step) {
    int64_t itemsize = call->out[0]->type.itemsize;
    if (!call->in[0]->type.rank) {
        char *into = pl_output_all(call, 0, NULL);
        PL_EACH_ROW(call, row)
            if (!step(call, pl_input_string(call, 0, row), into + row * itemsize))
                pl_fall_back(call, row);
        return;
    }
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        const pl_item *texts = pl_input_string(call, 0, row);
        char *into = pl_output(call, 0, row, pl_cell_view(call->in[0], row)->shape);
        int64_t count = into ? pl_string_count(call, row) : 0, done = 0;
        while (done < count && step(call, texts + done, into + done * itemsize)) done++;
        if (done < count) pl_fall_back(call, row);
    }
}

char *pl_new_string(pl_call *call, pl_item *item, size_t size) {
    call->allocated += (int64_t)size;
    if (pl_block_is_too_large(call)) return NULL;
    pl_item text = {NULL, size, NULL};
    if (call->strings.parts > 1 && size <= LONGEST_IN_ARENA)
        text = pl_arena_take(&call->strings, size, false);
    else if ((text.owner = pl_buffer_new(size))) text.data = text.owner->data;
    if (!text.owner) return pl_error_no_memory(call->error), NULL;
    *item = text;
    return (char *)text.data;
}

pl_item pl_stripped(const pl_item *text) {
    pl_item part = *text;
    while (part.size && pl_is_space(*part.data)) part.data++, part.size--;
    while (part.size && pl_is_space(part.data[part.size - 1])) part.size--;
    return part;
}

static bool strip(pl_call *call, const pl_item *text, void *into) {
    (void)call;
    *(pl_item *)into = pl_stripped(text);
    pl_retain(text->owner);
    return true;
}

PL_KERNEL(string_strip) { pl_each_string(call, strip); }

bool pl_change_case(pl_call *call, const pl_item *text, char first, pl_item *into) {
    char *changed = pl_new_string(call, into, text->size);
    const char *given = text->data;
    for (size_t i = 0, size = changed ? text->size : 0; i < size; i++)
        changed[i] = (char)(given[i] ^ ((uint8_t)(given[i] - first) < 26) << 5);
    return changed;
}

static bool change_case(pl_call *call, const pl_item *text, void *into) {
    return pl_change_case(call, text, (char)call->params[0].i, into);
}

/* Parameter: the first of the 26 letters to change. */
PL_KERNEL(string_case) { pl_each_string(call, change_case); }

size_t pl_count_characters(const pl_item *text) {
    size_t count = pl_ascii_prefix(text->data, text->size);
    for (size_t i = count; i < text->size; i++) count += (text->data[i] & 0xC0) != 0x80;
    return count;
}

static bool measure(pl_call *call, const pl_item *text, void *into) {
    size_t size = call->params[0].i ? pl_count_characters(text) : text->size;
    *(int32_t *)into = (int32_t)size;
    return size <= INT32_MAX || pl_error_set(call->error, PL_VALUE_ERROR, "it is over 2 GiB");
}

/* Parameter: whether to count characters rather than bytes. */
PL_KERNEL(string_length) { pl_each_string(call, measure); }

static bool hash(pl_call *call, const pl_item *text, void *into) {
    *(uint64_t *)into = pl_fingerprint(text->data, text->size) % (uint64_t)call->params[0].i;
    return true;
}

/* Parameter: the number of buckets. */
PL_KERNEL(string_hash) { pl_each_string(call, hash); }

/* Returns the id of a token, or -1. */
static int64_t find_token(const pl_call *call, const pl_item *text, uint64_t fingerprint) {
    const int64_t *starts = (const void *)call->in[1]->dense.data;
    const int64_t *ids = (const void *)call->in[2]->dense.data;
    const int64_t *offsets = (const void *)call->in[3]->dense.data;
    const char *tokens = call->in[4]->dense.data;
    uint64_t bucket = fingerprint & (uint64_t)(call->in[1]->dense.shape[0] - 2);
    for (const int64_t *id = ids + starts[bucket]; id < ids + starts[bucket + 1]; id++)
        if ((size_t)(offsets[*id + 1] - offsets[*id]) == text->size &&
            (!text->size || !memcmp(tokens + offsets[*id], text->data, text->size)))
            return *id;
    return -1;
}

static bool look_up(pl_call *call, const pl_item *text, void *into) {
    uint64_t fingerprint = pl_fingerprint(text->data, text->size);
    if ((*(int64_t *)into = find_token(call, text, fingerprint)) >= 0) return true;
    uint64_t unknown_ids = (uint64_t)call->params[1].i;
    if (!unknown_ids)
        return pl_error_set(call->error, PL_DATA_ERROR,
                            "'%.*s' is not in the vocabulary; give that unknown= or oov_buckets=",
                            (int)PL_MIN(text->size, 200), text->size ? text->data : "");
    *(int64_t *)into = call->params[0].i + (int64_t)(fingerprint % unknown_ids);
    return true;
}

/* Further inputs, all constant: where each of a power of two of buckets starts among the ids, the
   ids, where each id's token starts, and the tokens. Parameters: the first id for other strings,
   and how many such ids there are. */
PL_KERNEL(string_lookup) { pl_each_string(call, look_up); }

/* Gives the id of one int64, or -1, in such a table of the bytes of int64s. */
PL_KERNEL(integer_lookup) {
    int64_t *into = pl_output_all(call, 0, NULL);
    PL_EACH_ROW(call, row) {
        pl_item key = {pl_cell_data(call->in[0], row), sizeof(int64_t), NULL};
        into[row] = find_token(call, &key, pl_fingerprint(key.data, key.size));
    }
}

static bool with_line_feeds(pl_call *call, const pl_item *text, void *into) {
    if (!call->params[0].i || pl_needs_decoding(text->data, text->size) ||
        !pl_is_utf8(text->data, text->size))
        return pl_error_set(call->error, PL_UNSUPPORTED, "the text is not plain UTF-8");
    pl_item *result = into;
    if (!text->size || !memchr(text->data, '\r', text->size))
        return *result = *text, pl_retain(text->owner), true;
    char *end = pl_new_string(call, result, text->size);
    if (!end) return false;
    for (size_t i = 0; i < text->size; i++) {
        if (text->data[i] != '\r') *end++ = text->data[i];
        else if (i + 1 == text->size || text->data[i + 1] != '\n') *end++ = '\n';
    }
    result->size = (size_t)(end - result->data);
    return true;
}

/* A text file's contents, with its line ends as Python reads them. Parameter: whether it may
   be UTF-8. */
PL_KERNEL(plain_text) { pl_each_string(call, with_line_feeds); }

/* Copies the memory of a contiguous vector. */
PL_KERNEL(bytes_as_string) {
    PL_EACH_ROW(call, row) {
        size_t size = (size_t)pl_bytes(call->in[0]->type, pl_cell_view(call->in[0], row)->shape);
        pl_item *string = pl_output(call, 0, row, NULL);
        pl_buffer *owner = pl_cell_view(call->in[0], row)->owner;
        /* Borrowed memory may change, and has no slack after it. */
        if (string && owner && !owner->foreign && size > PL_SMALL_CELL) {
            *string = (pl_item){pl_cell_data(call->in[0], row), size, pl_retain(owner)};
            continue;
        }
        char *into = string ? pl_new_string(call, string, size) : NULL;
        if (!into) pl_fall_back(call, row);
        else if (size) memcpy(into, pl_cell_data(call->in[0], row), size);
    }
}
