/* The Feature messages in one list of a tf.train.SequenceExample. Parameters: the list's name, the
   name's size, and whether it may be missing. */
#include "formats/wire.h"
#include "program/kernel.h"

/* The lists are in field 2, which holds their entries in field 1. */
static bool find_list(const pl_call *call, pl_span message, int depth, pl_span *list) {
    for (pl_field field; message.at < message.end;) {
        if (!pl_read_field(&message, &field)) return false;
        if (field.number != (depth ? 1 : 2)) continue;
        if (field.wire_type != PL_DELIMITED) return false;
        pl_span key, value;
        if (!(depth ? pl_read_entry(field.bytes, &key, &value)
                    : find_list(call, field.bytes, 1, list)))
            return false;
        if (depth && pl_span_size(key) == (size_t)call->params[1].i &&
            !memcmp(key.at, call->params[0].p, pl_span_size(key)))
            *list = value;
    }
    return true;
}

/* Returns the number of steps, or -1 if the list is malformed. `into` may be NULL. */
static int64_t read_steps(pl_span list, pl_item *into, pl_buffer *owner) {
    int64_t count = 0;
    for (pl_field field; list.at != list.end;) {
        if (!pl_read_field(&list, &field)) return -1;
        if (field.number != 1) continue;
        if (field.wire_type != PL_DELIMITED) return -1;
        if (into)
            into[count] = (pl_item){(const char *)field.bytes.at, pl_span_size(field.bytes),
                                    pl_retain(owner)};
        count++;
    }
    return count;
}

PL_KERNEL(feature_list) {
    PL_EACH_ROW(call, row) {
        const pl_item *record = pl_input_string(call, 0, row);
        pl_span list = {0};
        bool is_valid = find_list(call, pl_span_of(record->data, record->size), 0, &list);
        int64_t count = is_valid ? read_steps(list, NULL, NULL) : -1;
        if (count < 0)
            PL_FAIL(call, row, PL_DATA_ERROR, "the record is not a serialized SequenceExample");
        else if (!list.at && !call->params[2].i)
            PL_FAIL(call, row, PL_DATA_ERROR,
                    "feature list '%.*s' is missing, and allow_missing is False",
                    (int)call->params[1].i, (const char *)call->params[0].p);
        else read_steps(list, pl_output(call, 0, row, &count), record->owner);
    }
}
