/* Hands all the strings of all rows to one call of Python. Parameter: a pl_callback. */
#include "kernels/text/strings.h"

static pl_buffer *packed_strings(const pl_call *call, int64_t *count) {
    size_t size = 0;
    PL_EACH_ROW(call, row)
        for (int64_t i = pl_string_count(call, row); i--; ++*count)
            size += pl_input_string(call, 0, row)[i].size;
    pl_buffer *packed = pl_buffer_new((size_t)(*count + 1) * sizeof(int64_t) + size);
    if (!packed) return NULL;
    int64_t *offset = (int64_t *)packed->data;
    char *text = (char *)(offset + *count + 1);
    *offset = 0;
    PL_EACH_ROW(call, row) {
        const pl_item *item = pl_input_string(call, 0, row);
        for (int64_t i = pl_string_count(call, row); i--; item++, offset++) {
            if (item->size) memcpy(text + *offset, item->data, item->size);
            offset[1] = *offset + (int64_t)item->size;
        }
    }
    return packed;
}

static void unpack(pl_call *call, pl_buffer *results, int64_t total) {
    pl_type type = call->out[0]->type;
    const int64_t *offsets = (const int64_t *)results->data;
    int64_t first = 0;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        int64_t count = pl_string_count(call, row);
        void *into = pl_output(call, 0, row, pl_cell_view(call->in[0], row)->shape);
        if (into && !pl_holds_items(type))
            memcpy(into, results->data + first * type.itemsize, (size_t)(count * type.itemsize));
        for (int64_t i = first; into && pl_holds_items(type) && i < first + count; i++)
            ((pl_item *)into)[i - first] =
                (pl_item){(const char *)(offsets + total + 1) + offsets[i],
                          (size_t)(offsets[i + 1] - offsets[i]), pl_retain(results)};
        first += count;
    }
}

PL_KERNEL(string_callback) {
    const pl_callback *python = call->params[0].p;
    int64_t count = 0;
    pl_buffer *strings = packed_strings(call, &count);
    pl_buffer *results = strings ? python->call(python->function, strings, count) : NULL;
    if (results) unpack(call, results, count);
    else pl_fall_back_all(call);
    pl_release(results);
    pl_release(strings);
}
