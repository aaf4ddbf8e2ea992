/* Parses tf.train.Example. Inputs: the record, then the defaults. One result for each feature.
   Parameters for each: its name, the name's size, its default's input or -1, and whether its first
   axis takes any number of values. */
#include <inttypes.h>
#include <stdlib.h>

#include "formats/wire.h"
#include "program/kernel.h"

enum { FEATURE_WORDS = 4, BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3 };
static const char *const LIST_NAMES[] = {"nothing", "bytes", "float32", "int64"};

typedef struct {
    const char *name;
    size_t name_size;
    int64_t fallback;
    pl_view declared;
    pl_span found; /* its Feature message in the current record; `at` is NULL if absent */
} feature;

typedef struct {
    pl_call *call;
    feature *features;
    int *table; /* open addressing over the names; holds index + 1 */
    size_t mask;
} parser;

static int *entry_for(const parser *p, const void *name, size_t size) {
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)name)[i]) * 16777619u;
    for (hash ^= hash >> 15;; hash++) {
        int *entry = p->table + (hash & p->mask);
        const feature *f = *entry ? p->features + *entry - 1 : NULL;
        if (!f || (f->name_size == size && !memcmp(f->name, name, size))) return entry;
    }
}

static bool note_entry(parser *p, pl_span entry) {
    pl_span key = {entry.at, entry.at}, value = key;
    for (pl_field field; entry.at < entry.end;) {
        if (!pl_read_field(&entry, &field)) return false;
        if (field.number > 2) continue;
        if (field.wire_type != PL_DELIMITED) return false;
        *(field.number == 1 ? &key : &value) = field.bytes;
    }
    int index = *entry_for(p, key.at, pl_span_size(key));
    if (index) p->features[index - 1].found = value; /* so the last of a name wins */
    return true;
}

/* An Example holds Features in field 1, and those hold their entries in field 1. */
static bool find_features(parser *p, pl_span message, int depth) {
    for (pl_field field; message.at < message.end;) {
        if (!pl_read_field(&message, &field)) return false;
        if (field.number != 1) continue;
        if (field.wire_type != PL_DELIMITED) return false;
        if (!(depth ? note_entry(p, field.bytes) : find_features(p, field.bytes, 1))) return false;
    }
    return true;
}

/* Stores at most `room` values, and returns how many there are, or -1 if the list is malformed. */
static int64_t read_list(pl_span list, int kind, char *into, int64_t room, pl_buffer *owner) {
    int64_t count = 0;
    for (pl_field field; list.at < list.end;) {
        if (!pl_read_field(&list, &field)) return -1;
        if (field.number != 1) continue;
        size_t size = pl_span_size(field.bytes);
        int unpacked = kind == FLOAT_LIST   ? PL_FIXED32
                       : kind == INT64_LIST ? PL_VARINT
                                            : PL_DELIMITED;
        if (field.wire_type != PL_DELIMITED && field.wire_type != unpacked) return -1;
        if (kind == BYTES_LIST) {
            if (count < room)
                ((pl_item *)into)[count] =
                    (pl_item){(const char *)field.bytes.at, size, pl_retain(owner)};
            count++;
        } else if (kind == FLOAT_LIST) {
            if (size % 4) return -1;
            if (size && count + (int64_t)size / 4 <= room)
                memcpy(into + 4 * count, field.bytes.at, size);
            count += (int64_t)size / 4;
        } else {
            for (uint64_t value; field.bytes.at < field.bytes.end; count++) {
                if (!pl_read_varint(&field.bytes, &value)) return -1;
                if (count < room) ((uint64_t *)into)[count] = value;
            }
        }
    }
    return count;
}

static bool refuse(const parser *p, const feature *f, const char *problem) {
    return pl_error_set(p->call->error, PL_DATA_ERROR, "feature '%.*s' %s", (int)f->name_size,
                        f->name, problem);
}

static bool use_default(parser *p, int index, int64_t row) {
    pl_call *call = p->call;
    const feature *f = p->features + index;
    if (f->fallback < 0) return refuse(p, f, "is missing, and has no default_value");
    pl_view value = pl_cell(call->in[f->fallback], row);
    char *into = pl_output(call, index, row, value.shape);
    if (into) pl_view_pack(into, call->out[index]->type, &value, 1, 0);
    return into;
}

static bool extract(parser *p, int index, int64_t row, pl_buffer *owner) {
    pl_call *call = p->call;
    const feature *f = p->features + index;
    pl_type type = call->out[index]->type;
    int wanted = type.kind == PL_BYTES ? BYTES_LIST : type.kind == PL_F32 ? FLOAT_LIST : INT64_LIST;
    int kind = 0;
    pl_span list = {0}, message = f->found;
    for (pl_field field; message.at != message.end;) {
        if (!pl_read_field(&message, &field)) return refuse(p, f, "is malformed");
        if (field.number > INT64_LIST || field.wire_type != PL_DELIMITED) continue;
        kind = (int)field.number;
        list = field.bytes;
    }
    if (!kind) return use_default(p, index, row);
    if (kind != wanted)
        return pl_error_set(call->error, PL_DATA_ERROR, "feature '%.*s' holds %s, not %s",
                            (int)f->name_size, f->name, LIST_NAMES[kind], LIST_NAMES[wanted]);

    int64_t room = 1, shape[PL_MAX_RANK];
    for (int axis = 0; axis < type.rank; axis++) {
        shape[axis] = f->declared.shape[axis];
        if (shape[axis] >= 0) room = pl_product(room, shape[axis]);
    }
    if (type.rank && shape[0] < 0) {
        shape[0] = PL_MAX(0, read_list(list, kind, NULL, 0, NULL)) / PL_MAX(room, 1);
        room *= shape[0];
    }
    char *into = pl_output(call, index, row, shape);
    if (!into) return false;
    int64_t count = read_list(list, kind, into, room, owner);
    if (count < 0) return refuse(p, f, "is malformed");
    return count == room ||
           pl_error_set(call->error, PL_DATA_ERROR,
                        "feature '%.*s' has %" PRId64 " values, but its shape takes %" PRId64,
                        (int)f->name_size, f->name, count, room);
}

static bool parse(parser *p, int64_t row) {
    const pl_item *record = pl_input_string(p->call, 0, row);
    const uint8_t *bytes = (const uint8_t *)record->data;
    for (int i = 0; i < p->call->outputs; i++) p->features[i].found = (pl_span){0};
    if (record->size && !find_features(p, (pl_span){bytes, bytes + record->size}, 0))
        return pl_error_set(p->call->error, PL_DATA_ERROR,
                            "the record is not a serialized Example");
    for (int i = 0; i < p->call->outputs; i++)
        if (!extract(p, i, row, record->owner)) return false;
    return true;
}

void pl_kernel_parse_example(pl_call *call) {
    size_t count = (size_t)call->outputs, slots = 8;
    while (slots < 4 * count) slots *= 2;
    parser p = {call, calloc(1, count * sizeof(feature) + slots * sizeof(int)), NULL, slots - 1};
    if (!p.features) {
        pl_error_no_memory(call->error);
        pl_give_up_all(call);
        return;
    }
    p.table = (int *)(p.features + count);
    for (int i = 0; i < call->outputs; i++) {
        const pl_word *words = call->params + i * FEATURE_WORDS;
        p.features[i] =
            (feature){words[0].p, (size_t)words[1].i, words[2].i, call->out[i]->dense, {0}};
        if (words[3].i) p.features[i].declared.shape[0] = -1;
        *entry_for(&p, words[0].p, (size_t)words[1].i) = i + 1;
    }
    PL_EACH_ROW(call, row)
        if (!parse(&p, row)) pl_give_up(call, row);
    free(p.features);
}
