/* Splits strings along a new last axis, and joins them along the last one. The first two
   parameters are the separator and its size. */
#include "kernels/text/strings.h"

/* Stores at most `capacity` parts, and returns how many there are. */
static int64_t split(const pl_call *call, const pl_item *text, pl_item *into, int64_t capacity) {
    const char *separator = call->params[0].p, *data = text->data;
    size_t width = (size_t)call->params[1].i, size = text->size;
    int64_t count = 0;
    for (size_t start = 0, end; start <= size; start = end + PL_MAX(width, 1), count++) {
        while (!width && start < size && pl_is_space(data[start])) start++;
        if (!width && start == size) break;
        end = count == call->params[2].i ? size : start;
        if (width) {
            const char *found =
                end < size ? memmem(data + end, size - end, separator, width) : NULL;
            end = found ? (size_t)(found - data) : size;
        }
        while (!width && end < size && !pl_is_space(data[end])) end++;
        if (count < capacity) into[count] = (pl_item){data + start, end - start, text->owner};
    }
    pl_retain_many(text->owner, PL_MIN(count, capacity));
    return count;
}

/* With no separator it splits at runs of spaces. Further parameters: the most splits, and the
   length to pad or cut to. Each may be -1; the length only for one string. */
PL_KERNEL(string_split) {
    int rank = call->in[0]->type.rank;
    PL_EACH_ROW(call, row) {
        const pl_item *texts = pl_input_string(call, 0, row);
        int64_t shape[PL_MAX_RANK], length = call->params[3].i;
        memcpy(shape, pl_cell_view(call->in[0], row)->shape, sizeof shape);
        shape[rank] = length = length < 0 ? split(call, texts, NULL, 0) : length;
        pl_item *into = pl_output(call, 0, row, shape);
        for (int64_t i = 0, count = into ? pl_string_count(call, row) : 0; i < count; i++)
            split(call, texts + i, into + i * length, length);
    }
}

static bool join(pl_call *call, const pl_item *parts, int64_t count, pl_item *into) {
    size_t width = (size_t)call->params[1].i, size = count ? (size_t)(count - 1) * width : 0;
    for (int64_t i = 0; i < count; i++) size += parts[i].size;
    char *end = pl_new_string(call, into, size);
    for (int64_t i = 0; end && i < count; i++) {
        if (i) end = (char *)memcpy(end, call->params[0].p, width) + width;
        if (parts[i].size) end = (char *)memcpy(end, parts[i].data, parts[i].size) + parts[i].size;
    }
    return end;
}

PL_KERNEL(string_join) {
    int last = call->in[0]->type.rank - 1;
    PL_EACH_ROW(call, row) {
        const int64_t *shape = pl_cell_view(call->in[0], row)->shape;
        const pl_item *parts = pl_input_string(call, 0, row);
        pl_item *into = pl_output(call, 0, row, shape);
        int64_t count = into ? pl_count(shape, 0, last) : 0, done = 0;
        while (done < count && join(call, parts + done * shape[last], shape[last], into + done))
            done++;
        if (done < count) pl_fall_back(call, row);
    }
}
