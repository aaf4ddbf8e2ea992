/* Parses tf.train.Example. Inputs: one record or a vector of them, then the defaults. One result
   for each feature. Parameters for each: its name, the name's size, the input that holds its
   default or its padding or else -1, its kind of list, and what is wanted of it. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/scalar_examples.h"
#include "program/kernel.h"

enum { FEATURE_WORDS = 5, BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3, FEWEST_GUESSES = 256 };
/* Output modes: a fixed shape; an open first axis, padded to the longest; or only a count. */
enum { FIXED, OPEN, COUNT };
static const char *const LIST_NAMES[] = {"nothing", "bytes", "float32", "int64"};

typedef struct {
    const char *name;
    size_t name_size;
    int64_t fallback;
    int kind, wanted, itemsize;
    int single; /* its kind if it has one value, or else 0 */
    int64_t shape[PL_MAX_RANK];
    int64_t unit, capacity; /* how many values are in the fixed axes, and in one record's result */
    char *results;          /* end to end, for each record */
    /* `found` is its Feature message if `found_in` is the current record's serial. */
    pl_span found;
    int64_t found_in, stored_in;
    pl_short_entry usual; /* for fixed numbers, which are stored as soon as they are found */
} feature;

typedef struct {
    pl_call *call;
    int rank; /* of the input */
    bool has_open;
    bool bare; /* a record is one Feature message */
    feature *features;
    int *table; /* open addressing over the names; holds index + 1 */
    size_t mask;
    feature **guesses; /* by position, since records most often list their features in one order */
    size_t guess_mask;
    int64_t serial; /* of the current record, from 1 */
    int stored;     /* how many of its features need nothing more */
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

static bool record_entry(parser *p, pl_span entry, feature **guess) {
    pl_span key, value;
    if (!pl_read_entry(entry, &key, &value)) return false;
    if (!*guess || !has_name(*guess, key.at, pl_span_size(key))) {
        int index = *entry_for(p, key.at, pl_span_size(key));
        if (!(*guess = index ? p->features + index - 1 : NULL)) return true;
    }
    /* If a name repeats, its last entry wins. */
    p->stored -= (*guess)->stored_in == p->serial;
    (*guess)->stored_in = 0;
    (*guess)->found = value;
    (*guess)->found_in = p->serial;
    return true;
}

/* Stores packed values. False unless their number is exactly what `f` takes. */
static __attribute__((noinline)) bool store_values(const feature *f, const uint8_t *at, size_t size,
                                                   int64_t position) {
    if (f->kind == FLOAT_LIST)
        return size == 4 * (size_t)f->capacity &&
               memcpy(f->results + position * f->capacity * 4, at, size);
    pl_span values = {at, at + size};
    for (int64_t i = 0; i < f->capacity; i++)
        if (!pl_read_varint(&values, (uint64_t *)f->results + position * f->capacity + i))
            return false;
    return values.at == values.end;
}

/* Stores entries for as long as they are short, and are the features that were guessed. */
PL_INLINE size_t store_short_entries(parser *p, pl_span *rest, size_t number, int64_t position,
                                     size_t match(const pl_short_entry *, pl_span),
                                     bool read_varint(const uint8_t *, size_t, uint64_t *)) {
    pl_span message = *rest;
    int64_t serial = p->serial;
    int stored = 0;
    feature *const *guesses = p->guesses;
    size_t mask = p->guess_mask;
    for (feature *f; pl_span_size(message) >= 16 && (f = guesses[number & mask]); number++) {
        size_t size = match(&f->usual, message);
        if (!size) break;
        const uint8_t *end = message.at + 2 + message.at[1];
        if (f->single == FLOAT_LIST && size == 4) memcpy(f->results + 4 * position, end - 4, 4);
        else if (!(f->single == INT64_LIST &&
                   read_varint(end, size, (uint64_t *)f->results + position)) &&
                 !store_values(f, end - size, size, position))
            break;
        stored += f->stored_in != serial;
        f->stored_in = serial;
        message.at = end;
    }
    p->stored += stored;
    rest->at = message.at;
    return number;
}

static __attribute__((noinline)) size_t store_short_portable(parser *p, pl_span *rest,
                                                             size_t number, int64_t position) {
    return store_short_entries(p, rest, number, position, pl_match_short_entry,
                               pl_read_short_varint);
}

#ifdef PL_HAS_AVX2
PL_AVX512 static size_t store_short_avx512(parser *p, pl_span *rest, size_t number,
                                           int64_t position) {
    return store_short_entries(p, rest, number, position, pl_match_short_entry_avx512,
                               pl_read_short_varint_avx512);
}
#else
#define store_short_avx512 store_short_portable
#endif

/* Features hold their entries in field 1. A `position` of -1 stores nothing. */
static bool find_entries(parser *p, pl_span message, int64_t position) {
    pl_field field;
    for (size_t number = 0;; number++) {
        if (position >= 0)
            number = (pl_use_avx512 ? store_short_avx512 : store_short_portable)(p, &message,
                                                                                 number, position);
        if (message.at == message.end) return true;
        if (!pl_read_field(&message, &field)) return false;
        if (field.number != 1) continue;
        if (field.wire_type != PL_DELIMITED) return false;
        if (!record_entry(p, field.bytes, p->guesses + (number & p->guess_mask))) return false;
    }
}

/* An Example holds Features in field 1. */
static bool find(parser *p, const pl_item *record, int64_t position) {
    pl_span message = pl_span_of(record->data, record->size);
    p->serial++;
    p->stored = 0;
    if (p->bare) return p->features->found = message, p->features->found_in = p->serial;
    for (pl_field field; message.at < message.end;)
        if (!pl_read_field(&message, &field) ||
            (field.number == 1 &&
             (field.wire_type != PL_DELIMITED || !find_entries(p, field.bytes, position))))
            return pl_error_set(p->call->error, PL_DATA_ERROR,
                                "the record is not a serialized Example");
    return true;
}

/* Stores at most `capacity` values, and returns how many there are, or -1 if the list is malformed.
 */
static inline int64_t read_list(pl_span list, int kind, char *into, int64_t capacity,
                                pl_buffer *owner) {
    static const int UNPACKED[] = {0, PL_DELIMITED, PL_FIXED32, PL_VARINT};
    int64_t count = 0;
    for (pl_field field; list.at < list.end;) {
        if (!pl_read_field(&list, &field)) return -1;
        if (field.number != 1) continue;
        size_t size = pl_span_size(field.bytes);
        if (field.wire_type != PL_DELIMITED && field.wire_type != UNPACKED[kind]) return -1;
        if (kind == BYTES_LIST) {
            if (count < capacity)
                ((pl_item *)into)[count] =
                    (pl_item){(const char *)field.bytes.at, size, pl_retain(owner)};
            count++;
        } else if (kind == FLOAT_LIST) {
            if (size % 4) return -1;
            if (size == 4 && count < capacity) memcpy(into + 4 * count, field.bytes.at, 4);
            else if (size && count + (int64_t)size / 4 <= capacity)
                memcpy(into + 4 * count, field.bytes.at, size);
            count += (int64_t)size / 4;
        } else {
            for (uint64_t value; field.bytes.at < field.bytes.end; count++) {
                if (!pl_read_varint(&field.bytes, &value)) return -1;
                if (count < capacity) ((uint64_t *)into)[count] = value;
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
static inline int64_t read_feature(const parser *p, const feature *f, char *into, int64_t capacity,
                                   pl_buffer *owner) {
    int kind = 0;
    pl_span list = {0}, message = f->found_in == p->serial ? f->found : list;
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
    int64_t count = read_list(list, kind, into, capacity, owner);
    return count < 0 ? refuse(p, f, "is malformed") : count;
}

/* Writes the default, or the padding, `times` over. */
static void write_default(const parser *p, const feature *f, int64_t row, char *into,
                          int64_t times) {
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

static inline bool extract(const parser *p, const feature *f, int64_t row, int64_t position,
                           pl_buffer *owner) {
    char *into = f->results + position * f->capacity * f->itemsize;
    int64_t count = read_feature(p, f, into, f->wanted == COUNT ? 0 : f->capacity, owner);
    if (count == REFUSED) return false;
    if (f->wanted == COUNT) return *(int64_t *)into = count, true;
    if (count == f->capacity) return true;
    if (f->wanted == OPEN)
        write_default(p, f, row, into + count * f->itemsize, f->capacity - count);
    else if (count != MISSING) return refuse_count(p, f, count);
    else if (f->fallback >= 0) write_default(p, f, row, into, 1);
    else return refuse(p, f, "is missing, and has no default_value"), false;
    return true;
}

static bool measure(parser *p, const pl_item *record, bool is_first) {
    if (!find(p, record, -1)) return false;
    for (feature *f = p->features; f < p->features + p->call->outputs; f++) {
        if (f->wanted != OPEN) continue;
        int64_t count = read_feature(p, f, NULL, 0, NULL);
        if (count == REFUSED) return false;
        if (f->unit ? count % f->unit : count) return refuse_count(p, f, count);
        if (is_first || count > f->capacity) f->capacity = count;
    }
    return true;
}

static bool append_position(const parser *p, int64_t position) {
    char *message = p->call->error->message;
    size_t used = strlen(message);
    if (p->rank)
        snprintf(message + used, sizeof p->call->error->message - used, ", at %s %" PRId64,
                 p->bare ? "step" : "index", position);
    return false;
}

static bool extract_rest(parser *p, const pl_item *record, int64_t row, int64_t position) {
    int count = p->call->outputs;
    for (feature *f = p->features; p->stored < count && f < p->features + count; f++)
        if (f->stored_in != p->serial && !extract(p, f, row, position, record->owner)) return false;
    return true;
}

static bool parse(parser *p, int64_t row) {
    pl_call *call = p->call;
    const pl_item *records = pl_input_string(call, 0, row);
    int64_t count = p->rank ? pl_cell_view(call->in[0], row)->shape[0] : 1;
    for (int64_t i = 0; p->has_open && i < count; i++)
        if (!measure(p, records + i, !i)) return append_position(p, i);
    for (int i = 0; i < call->outputs; i++) {
        feature *f = p->features + i;
        if (p->rank) f->shape[0] = count;
        if (f->wanted == OPEN) f->shape[p->rank] = count ? f->capacity / PL_MAX(f->unit, 1) : 0;
        if (!(f->results = pl_output(call, i, row, f->shape))) return false;
    }
    bool is_found = p->has_open && count == 1;
    for (int64_t i = 0; i < count; i++)
        if (!(is_found || find(p, records + i, i)) || !extract_rest(p, records + i, row, i))
            return append_position(p, i);
    return true;
}

/* The features in the latest record's order, to be freed. NULL unless they came first in it, and
   each is one number. */
static pl_scalar_feature *scalars_in_order(parser *p) {
    int count = p->call->outputs;
    pl_scalar_feature *scalars = malloc((size_t)count * sizeof *scalars);
    p->serial++;
    for (int i = 0; scalars && i < count; i++) {
        feature *f = p->guesses[i];
        if (!f || !f->single || !f->usual.most_bytes || f->stored_in == p->serial)
            return free(scalars), NULL;
        f->stored_in = p->serial;
        scalars[i] = (pl_scalar_feature){f->usual, f->single == FLOAT_LIST, f->results};
    }
    return scalars;
}

/* A fast path for one record a row and fixed shapes: each result is one array for all rows. */
static void parse_alike(parser *p) {
    pl_call *call = p->call;
    for (int i = 0; i < call->outputs; i++)
        if (!(p->features[i].results = pl_output_all(call, i, p->features[i].shape))) return;
    enum { FEWEST_ROWS = 16, COST_OF_A_MISS = 4 };
    pl_scalar_feature *scalars = NULL;
    int64_t credit = call->rows < FEWEST_ROWS ? 0 : 2 * COST_OF_A_MISS;
    PL_EACH_ROW(call, row) {
        const pl_item *record = pl_input_string(call, 0, row);
        if (scalars && credit > 0 && row + 1 < call->rows && call->active[row + 1]) {
            const pl_item *next = pl_input_string(call, 0, row + 1);
            if (pl_parse_scalar_examples(scalars, call->outputs, record, next, row)) {
                row++, credit++;
                continue;
            }
            credit -= COST_OF_A_MISS;
        }
        if (!find(p, record, row) || !extract_rest(p, record, row, row)) pl_fall_back(call, row);
        else if (credit && !scalars && !(scalars = scalars_in_order(p))) credit = 0;
    }
    free(scalars);
}

static void describe(parser *p, int index) {
    const pl_word *words = p->call->params + index * FEATURE_WORDS;
    const pl_column *result = p->call->out[index];
    feature *f = p->features + index;
    *f = (feature){words[0].p,      (size_t)words[1].i, words[2].i,
                   (int)words[3].i, (int)words[4].i,    .itemsize = result->type.itemsize};
    memcpy(f->shape, result->dense.shape, sizeof f->shape);
    f->capacity = f->unit = pl_count(f->shape, p->rank + (f->wanted == OPEN), result->type.rank);
    if (f->wanted == FIXED && f->kind != BYTES_LIST)
        f->usual = pl_short_entry_for(f->name, f->name_size, f->kind);
    f->single = f->capacity == 1 ? f->kind : 0;
    p->has_open |= f->wanted == OPEN;
    *entry_for(p, f->name, f->name_size) = index + 1;
}

static void parse_rows(pl_call *call, bool bare) {
    size_t count = (size_t)call->outputs, slots = 8;
    while (slots < 4 * count) slots *= 2;
    size_t guesses = PL_MAX(slots / 4, (size_t)FEWEST_GUESSES);
    size_t bytes = count * sizeof(feature) + guesses * sizeof(feature *) + slots * sizeof(int);
    parser p = {call,
                call->in[0]->type.rank,
                .bare = bare,
                .mask = slots - 1,
                .guess_mask = guesses - 1,
                .features = calloc(1, bytes)};
    if (!p.features) {
        pl_fall_back_all_for_memory(call);
        return;
    }
    p.guesses = (feature **)(p.features + count);
    p.table = (int *)(p.guesses + guesses);
    for (int i = 0; i < call->outputs; i++) describe(&p, i);
    if (!p.rank && !p.has_open) parse_alike(&p);
    else
        PL_EACH_ROW(call, row)
            if (!parse(&p, row)) pl_fall_back(call, row);
    free(p.features);
}

PL_KERNEL(parse_example) { parse_rows(call, false); }

/* The same for the steps of one feature list. */
PL_KERNEL(parse_feature) { parse_rows(call, true); }
