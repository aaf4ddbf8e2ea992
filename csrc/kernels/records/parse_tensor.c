/* Parses a TensorProto. Parameters: TensorFlow's number for the dtype, the field that lists values
   of it, the most bytes that the result may take, and the rank's sizes or -1. */
#include <inttypes.h>

#include "formats/wire.h"
#include "program/kernel.h"

enum { DTYPE = 1, SHAPE = 2, CONTENT = 4, FLOATS = 5, DOUBLES = 6, STRINGS = 8 };

typedef struct {
    uint64_t dtype;
    int64_t rank, shape[PL_MAX_RANK];
    pl_span whole, content;
} tensor;

/* The dimensions are in field 2, and each has its size in field 1. */
static bool read_shape(tensor *t, pl_span shape) {
    for (pl_field dimension, field; shape.at < shape.end;) {
        if (!pl_read_field(&shape, &dimension)) return false;
        if (dimension.number != 2) continue;
        uint64_t size = 0;
        while (dimension.bytes.at < dimension.bytes.end)
            if (!pl_read_field(&dimension.bytes, &field) ||
                (field.number == 1 && !pl_read_varint(&field.bytes, &size)))
                return false;
        if (size >> 48 || t->rank == PL_MAX_RANK) return false;
        t->shape[t->rank++] = (int64_t)size;
    }
    return true;
}

static bool read_tensor(pl_call *call, int64_t row, tensor *t) {
    const pl_item *record = pl_input_string(call, 0, row);
    *t = (tensor){.whole = pl_span_of(record->data, record->size)};
    bool is_valid = true;
    pl_field field;
    for (pl_span rest = t->whole; is_valid && rest.at < rest.end;) {
        if (!(is_valid = pl_read_field(&rest, &field))) break;
        if (field.number == DTYPE) is_valid = pl_read_varint(&field.bytes, &t->dtype);
        else if (field.number == SHAPE) is_valid = read_shape(t, field.bytes);
        else if (field.number == CONTENT) t->content = field.bytes;
    }
    return (is_valid && t->dtype) ||
           pl_error_set(call->error, PL_DATA_ERROR,
                        "the record is not a serialized tensor of at most 8 dimensions");
}

/* Takes one value from a list of them. */
static bool read_value(pl_field *list, char *into, size_t itemsize, pl_buffer *owner) {
    size_t left = pl_span_size(list->bytes);
    uint64_t number;
    if (list->number == STRINGS) {
        *(pl_item *)into = (pl_item){(const char *)list->bytes.at, left, pl_retain(owner)};
        list->bytes.at = list->bytes.end;
    } else if (list->number == FLOATS || list->number == DOUBLES) {
        if (left < itemsize) return false;
        memcpy(into, list->bytes.at, itemsize);
        list->bytes.at += itemsize;
    } else {
        if (!pl_read_varint(&list->bytes, &number)) return false;
        memcpy(into, &number, itemsize);
    }
    return true;
}

/* Reads the listed values. If there are too few, the last one is repeated. */
static bool read_values(pl_call *call, const tensor *t, char *into, int64_t capacity,
                        pl_buffer *owner) {
    pl_type type = call->out[0]->type;
    size_t itemsize = (size_t)type.itemsize;
    int64_t count = 0;
    pl_field list;
    for (pl_span rest = t->whole; pl_read_field(&rest, &list);) {
        if (list.number != (uint64_t)call->params[1].i) continue;
        for (bool more = list.number == STRINGS; more || list.bytes.at < list.bytes.end; count++) {
            if (count == capacity ||
                !read_value(&list, into + count * type.itemsize, itemsize, owner))
                return false;
            more = false;
        }
    }
    if (!count) memset(into, 0, (size_t)capacity * itemsize);
    char *end = into + count * type.itemsize;
    type.rank = 0;
    if (count) pl_view_pack(end, type, &(pl_view){.data = end - itemsize}, capacity - count, 0);
    return true;
}

static bool parse(pl_call *call, int64_t row) {
    tensor t;
    if (!read_tensor(call, row, &t)) return false;
    pl_type type = call->out[0]->type;
    if (t.dtype != (uint64_t)call->params[0].i)
        return pl_error_set(call->error, PL_DATA_ERROR,
                            "the tensor's dtype is not out_type: it is TensorFlow's type %" PRIu64,
                            t.dtype);
    bool fits = t.rank == type.rank;
    for (int axis = 0; fits && axis < type.rank; axis++)
        fits = call->params[3 + axis].i < 0 || call->params[3 + axis].i == t.shape[axis];
    if (!fits) return pl_error_set(call->error, PL_DATA_ERROR, "the tensor has another shape");
    int64_t bytes = pl_bytes(type, t.shape), count = bytes / type.itemsize;
    if (bytes > call->params[2].i)
        return pl_error_set(call->error, PL_DATA_ERROR, "the tensor is over max_bytes=%" PRId64,
                            call->params[2].i);
    size_t given = pl_span_size(t.content);
    bool is_valid = !given || (given == (size_t)bytes && !pl_holds_items(type));
    char *into = is_valid ? pl_output(call, 0, row, t.shape) : NULL;
    if (is_valid && !into) return false;
    if (is_valid && given) memcpy(into, t.content.at, given);
    else if (is_valid)
        is_valid = read_values(call, &t, into, count, pl_input_string(call, 0, row)->owner);
    for (int64_t i = 0; is_valid && type.kind == PL_BOOL && i < count; i++) into[i] = !!into[i];
    return is_valid ||
           pl_error_set(call->error, PL_DATA_ERROR, "the tensor's values do not fit its shape");
}

PL_KERNEL(parse_tensor) {
    PL_EACH_ROW(call, row)
        if (!parse(call, row)) pl_fall_back(call, row);
}

/* It has no parameters. */
PL_KERNEL(tensor_shape) {
    PL_EACH_ROW(call, row) {
        tensor t;
        int64_t *into = read_tensor(call, row, &t) ? pl_output(call, 0, row, &t.rank) : NULL;
        if (into) memcpy(into, t.shape, (size_t)t.rank * sizeof *into);
        else pl_fall_back(call, row);
    }
}
