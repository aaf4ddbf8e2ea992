/* Parses tf.train.Example. Inputs: one record or a vector of them, then the defaults. One result
   for each feature. Parameters for each: its name, the name's size, the input that holds its
   default or its padding or else -1, its kind of list, and what is wanted of it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/wire.h"
#include "program/kernel.h"

enum { FEATURE_WORDS = 5, BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3, GUESSES = 256 };
/* Values of one shape; any number of those, padded to the most in the vector; or a count. */
enum { FIXED, OPEN, COUNT };
static const char *const LIST_NAMES[] = {"nothing", "bytes", "float32", "int64"};

typedef struct {
    const char *name;
    size_t name_size;
    int64_t fallback;
    int kind, wanted, itemsize;
    int64_t shape[PL_MAX_RANK];
    int64_t unit, room; /* how many values are in the fixed axes, and in one record's result */
    pl_span found;      /* its Feature message in the current record, or nothing */
    char *into;
} feature;

typedef struct {
    pl_call *call;
    int rank; /* of the input */
    bool has_open;
    bool bare; /* a record is one Feature message */
    feature *features;
    int *table; /* open addressing over the names; holds index + 1 */
    size_t mask;
    int guesses[GUESSES]; /* records most often list their features in one order */
    size_t entries;       /* seen in the current record */
} parser;

static inline bool has_name(const feature *f, const void *name, size_t size) {
    return f->name_size == size && !memcmp(f->name, name, size);
}

static int *entry_for(const parser *p, const void *name, size_t size) {
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)name)[i]) * 16777619u;
    for (hash ^= hash >> 15;; hash++) {
        int *entry = p->table + (hash & p->mask);
        if (!*entry || has_name(p->features + *entry - 1, name, size)) return entry;
    }
}

static inline bool note_entry(parser *p, pl_span entry) {
    pl_span key, value;
    if (!pl_read_entry(entry, &key, &value)) return false;
    int *guess = p->guesses + p->entries++ % GUESSES;
    if (!*guess || !has_name(p->features + *guess - 1, key.at, pl_span_size(key)))
        *guess = *entry_for(p, key.at, pl_span_size(key));
    if (*guess) p->features[*guess - 1].found = value; /* so the last of a name wins */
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

static bool find(parser *p, const pl_item *record) {
    pl_span message = pl_span_of(record->data, record->size);
    for (int i = 0; i < p->call->outputs; i++)
        p->features[i].found = p->bare ? message : (pl_span){0};
    p->entries = 0;
    return p->bare || find_features(p, message, 0) ||
           pl_error_set(p->call->error, PL_DATA_ERROR, "the record is not a serialized Example");
}

/* Stores at most `room` values, and returns how many there are, or -1 if the list is malformed. */
static inline int64_t read_list(pl_span list, int kind, char *into, int64_t room,
                                pl_buffer *owner) {
    static const int UNPACKED[] = {0, PL_DELIMITED, PL_FIXED32, PL_VARINT};
    int64_t count = 0;
    for (pl_field field; list.at < list.end;) {
        if (!pl_read_field(&list, &field)) return -1;
        if (field.number != 1) continue;
        size_t size = pl_span_size(field.bytes);
        if (field.wire_type != PL_DELIMITED && field.wire_type != UNPACKED[kind]) return -1;
        if (kind == BYTES_LIST) {
            if (count < room)
                ((pl_item *)into)[count] =
                    (pl_item){(const char *)field.bytes.at, size, pl_retain(owner)};
            count++;
        } else if (kind == FLOAT_LIST) {
            if (size % 4) return -1;
            if (size == 4 && count < room) memcpy(into + 4 * count, field.bytes.at, 4);
            else if (size && count + (int64_t)size / 4 <= room)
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

enum { REFUSED = -1, MISSING = -2 };

static int64_t refuse(const parser *p, const feature *f, const char *problem) {
    pl_error_set(p->call->error, PL_DATA_ERROR, "feature '%.*s' %s", (int)f->name_size, f->name,
                 problem);
    return REFUSED;
}

/* As read_list, for a whole Feature. */
static inline int64_t read_feature(const parser *p, const feature *f, char *into, int64_t room,
                                   pl_buffer *owner) {
    int kind = 0;
    pl_span list = {0}, message = f->found;
    for (pl_field field; message.at != message.end;) {
        if (!pl_read_field(&message, &field)) return refuse(p, f, "is malformed");
        if (field.number > INT64_LIST || field.wire_type != PL_DELIMITED) continue;
        kind = (int)field.number;
        list = field.bytes;
    }
    if (!kind) return f->wanted == FIXED ? MISSING : 0;
    if (kind != f->kind) {
        char problem[32];
        snprintf(problem, sizeof problem, "holds %s, not %s", LIST_NAMES[kind],
                 LIST_NAMES[f->kind]);
        return refuse(p, f, problem);
    }
    int64_t count = read_list(list, kind, into, room, owner);
    return count < 0 ? refuse(p, f, "is malformed") : count;
}

/* Writes the default, or the padding, `times` over. */
static void fall_back(const parser *p, const feature *f, int64_t row, char *into, int64_t times) {
    const pl_column *given = p->call->in[f->fallback];
    pl_view value = pl_cell(given, row);
    pl_view_pack(into, given->type, &value, times, 0);
}

static bool refuse_count(const parser *p, const feature *f, int64_t count) {
    return pl_error_set(p->call->error, PL_DATA_ERROR,
                        "feature '%.*s' has %" PRId64 " values, but its shape takes %s%" PRId64,
                        (int)f->name_size, f->name, count,
                        f->wanted == OPEN ? "a multiple of " : "", f->unit);
}

static inline bool extract(const parser *p, feature *f, int64_t row, pl_buffer *owner) {
    char *into = f->into;
    f->into += f->room * f->itemsize;
    int64_t count = read_feature(p, f, into, f->wanted == COUNT ? 0 : f->room, owner);
    if (count == REFUSED) return false;
    if (f->wanted == COUNT) return *(int64_t *)into = count, true;
    if (count == f->room) return true;
    if (f->wanted == OPEN) fall_back(p, f, row, into + count * f->itemsize, f->room - count);
    else if (count != MISSING) return refuse_count(p, f, count);
    else if (f->fallback >= 0) fall_back(p, f, row, into, 1);
    else return refuse(p, f, "is missing, and has no default_value"), false;
    return true;
}

static bool measure(parser *p, const pl_item *record, bool is_first) {
    if (!find(p, record)) return false;
    for (feature *f = p->features; f < p->features + p->call->outputs; f++) {
        if (f->wanted != OPEN) continue;
        int64_t count = read_feature(p, f, NULL, 0, NULL);
        if (count == REFUSED) return false;
        if (f->unit ? count % f->unit : count) return refuse_count(p, f, count);
        if (is_first || count > f->room) f->room = count;
    }
    return true;
}

static bool note_position(const parser *p, int64_t position) {
    char *message = p->call->error->message;
    size_t used = strlen(message);
    if (p->rank)
        snprintf(message + used, sizeof p->call->error->message - used, ", at %s %" PRId64,
                 p->bare ? "step" : "index", position);
    return false;
}

static bool parse(parser *p, int64_t row) {
    pl_call *call = p->call;
    const pl_item *records = pl_input_string(call, 0, row);
    int64_t count = p->rank ? pl_cell_form(call->in[0], row)->shape[0] : 1;
    for (int64_t i = 0; p->has_open && i < count; i++)
        if (!measure(p, records + i, !i)) return note_position(p, i);
    for (int i = 0; i < call->outputs; i++) {
        feature *f = p->features + i;
        if (p->rank) f->shape[0] = count;
        if (f->wanted == OPEN) f->shape[p->rank] = count ? f->room / PL_MAX(f->unit, 1) : 0;
        if (!(f->into = pl_output(call, i, row, f->shape))) return false;
    }
    for (int64_t i = 0; i < count; i++) {
        if (!(p->has_open && count == 1) && !find(p, records + i)) return note_position(p, i);
        for (feature *f = p->features; f < p->features + call->outputs; f++)
            if (!extract(p, f, row, records[i].owner)) return note_position(p, i);
    }
    return true;
}

static void describe(parser *p, int index) {
    const pl_word *words = p->call->params + index * FEATURE_WORDS;
    const pl_column *result = p->call->out[index];
    feature *f = p->features + index;
    *f = (feature){words[0].p,      (size_t)words[1].i, words[2].i,
                   (int)words[3].i, (int)words[4].i,    .itemsize = result->type.itemsize};
    memcpy(f->shape, result->dense.shape, sizeof f->shape);
    f->room = f->unit = pl_count(f->shape, p->rank + (f->wanted == OPEN), result->type.rank);
    p->has_open |= f->wanted == OPEN;
    *entry_for(p, f->name, f->name_size) = index + 1;
}

static void parse_rows(pl_call *call, bool bare) {
    size_t count = (size_t)call->outputs, slots = 8;
    while (slots < 4 * count) slots *= 2;
    parser p = {call, call->in[0]->type.rank, .bare = bare, .mask = slots - 1,
                .features = calloc(1, count * sizeof(feature) + slots * sizeof(int))};
    if (!p.features) {
        pl_error_no_memory(call->error);
        pl_give_up_all(call);
        return;
    }
    p.table = (int *)(p.features + count);
    for (int i = 0; i < call->outputs; i++) describe(&p, i);
    PL_EACH_ROW(call, row)
        if (!parse(&p, row)) pl_give_up(call, row);
    free(p.features);
}

void pl_kernel_parse_example(pl_call *call) { parse_rows(call, false); }

/* The same for the steps of one feature list. */
void pl_kernel_parse_feature(pl_call *call) { parse_rows(call, true); }
