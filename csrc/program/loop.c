#include "program/loop.h"

#include <stdlib.h>

#include "data/reference_cache.h"
#include "program/executor.h"
#include "scheduler/run.h"

enum { FIRST_INSTRUCTION = 3, ASCII = 128, FEWEST_APPENDED = 16, ROOMS = 4, SMALLEST_ROOM = 256 };
enum { POLL_PERIOD = 1024, CALL_COST = 64 }; /* in iterations that call no kernel */

typedef union {
    int64_t i;
    uint64_t u;
    double f;
    uint8_t b;
    pl_item text; /* its owner lies beyond any number, and is NULL in a register that holds one */
} scalar;

typedef struct {
    scalar result;
    bool is_known;
} memo;

typedef struct {
    pl_call *outer;
    pl_call call; /* of one row */
    uint8_t active, failed;
    scalar *scalars;
    pl_column *columns;
    memo *memos;
    pl_reference_cache references; /* for the owners of strings */
    pl_item rooms[ROOMS];          /* the unwritten ends of buffers, the latest used first */
    int64_t until_poll;
} interpreter;

static inline void copy_item(void *into, const void *from, int64_t itemsize) {
#define COPY(UNIT) memcpy(into, from, UNIT)
    if (itemsize == 8) COPY(8);
    else if (itemsize == 4) COPY(4);
    else if (itemsize == 2) COPY(2);
    else COPY(1);
}

static inline void clear(pl_column *column) {
    if (column->dense.data || column->dense.owner || column->cells) pl_column_clear(column);
}

/* Copying a whole column is slow, just after some of its fields were written. */
static inline void borrow(pl_column *into, const pl_column *from) {
    clear(into);
    into->type = from->type, into->row_stride = from->row_stride;
    into->dense.data = from->dense.data, into->dense.owner = from->dense.owner;
    into->dense.shape[0] = from->dense.shape[0], into->dense.strides[0] = from->dense.strides[0];
    if (from->type.rank > 1) into->dense = from->dense;
}

static inline void move(pl_column *into, pl_column *from) {
    if (into == from) return;
    borrow(into, from);
    from->dense.data = NULL, from->dense.owner = NULL;
}

static void share(pl_column *into, const pl_column *from) {
    if (into == from) return;
    borrow(into, from);
    pl_retain(into->dense.owner);
}

static inline void clear_text(interpreter *self, pl_item *text) {
    pl_cached_release(&self->references, text->owner);
    text->owner = NULL;
}

static inline void set_text(interpreter *self, pl_item *into, const pl_item *text) {
    pl_buffer *before = into->owner;
    into->data = text->data, into->size = text->size;
    if (before == text->owner) return;
    pl_cached_retain(&self->references, into->owner = text->owner);
    pl_cached_release(&self->references, before);
}

static inline void set_scalar(interpreter *self, void *into, const char *from, pl_type type) {
    if (pl_holds_items(type)) set_text(self, into, (const pl_item *)from);
    else copy_item(into, from, type.itemsize);
}

static void load_column(pl_column *into, const pl_call *outer, int64_t row, const pl_word *step) {
    pl_column *from = (pl_column *)outer->in[step[2].i];
    *into = (pl_column){.type = from->type, .dense = pl_cell(from, row)};
    into->row_stride = pl_is_uniform(from) ? 0 : pl_bytes(into->type, into->dense.shape);
    pl_retain(into->dense.owner);
    if (step[3].i && outer->rows == 1) pl_column_clear(from);
}

/* Makes a kernel's result dense, and no longer a view of a scalar, which will change. */
static bool settle(pl_column *result) {
    if (result->cells) {
        pl_release(result->dense.owner);
        result->dense = result->cells[0];
        free(result->cells);
        result->cells = NULL;
    }
    result->row_stride = pl_bytes(result->type, result->dense.shape);
    pl_view borrowed = result->dense;
    return borrowed.owner || pl_view_copy(&result->dense, result->type, &borrowed);
}

static bool call_kernel(interpreter *self, const pl_word *step) {
    pl_call *call = &self->call;
    call->inputs = (int)step[3].i, call->outputs = (int)step[4].i;
    call->may_overwrite = step[5].i;
    call->one_shape = call->in_runs = false;
    const pl_word *word = step + 6;
    for (int i = 0; i < call->inputs; i++, word += 3) {
        pl_column *in = self->columns + word[0].i;
        call->in[i] = in;
        if (!word[2].i) continue;
        in->type = (pl_type){(uint8_t)word[1].i, 0, (int32_t)word[2].i};
        in->dense.data = (char *)(self->scalars + word[0].i), in->row_stride = 0;
    }
    const pl_word *results = word;
    for (int i = 0; i < call->outputs; i++, word += 2 + PL_TYPE_WORDS) {
        pl_column *out = call->out[i] = self->columns + word[0].i;
        clear(out);
        pl_read_type(out, word + 2);
        if (!word[1].i) continue;
        clear_text(self, &self->scalars[word[0].i].text);
        out->dense.data = (char *)(self->scalars + word[0].i), out->row_stride = out->type.itemsize;
    }
    call->params = word;
    ((pl_kernel *)(uintptr_t)step[2].i)(call);
    self->until_poll -= CALL_COST;
    if (self->failed) return false;
    for (int i = 0; i < call->outputs; i++, results += 2 + PL_TYPE_WORDS) {
        pl_column *out = call->out[i];
        scalar *own = self->scalars + results[0].i;
        if (!results[1].i && !settle(out)) return pl_error_no_memory(call->error), false;
        if (!results[1].i) continue;
        if (pl_cell_data(out, 0) != (char *)own) {
            set_scalar(self, own, pl_cell_data(out, 0), out->type);
            pl_column_clear(out);
        }
        out->dense.data = NULL;
    }
    return true;
}

/* NULL if the index is out of range. */
static inline char *item_at(const pl_view *vector, int64_t index) {
    int64_t size = vector->shape[0];
    if (index < -size || index >= size) return NULL;
    return vector->data + (index < 0 ? index + size : index) * vector->strides[0];
}

/* The same, with a register for each axis. */
static inline char *item_among(const pl_column *array, const scalar *scalars,
                               const pl_word *indices) {
    char *item = array->dense.data;
    for (int axis = 0; axis < array->type.rank; axis++) {
        int64_t size = array->dense.shape[axis], index = scalars[indices[axis].i].i;
        if (index < -size || index >= size) return NULL;
        item += (index < 0 ? index + size : index) * array->dense.strides[axis];
    }
    return item;
}

static inline bool is_writable(const pl_column *array) {
    bool is_packed = array->type.rank == 1 ? array->dense.strides[0] == array->type.itemsize
                                           : pl_is_contiguous(array->type, &array->dense);
    return is_packed && pl_buffer_is_private(array->dense.owner);
}

static void copy_items(char *into, const pl_view *vector, pl_type type) {
    if (vector->shape[0]) pl_view_pack(into, type, vector, 1, 0);
}

/* Leaves room to spare, so that a list grows in linear time. */
static bool append(interpreter *self, const pl_word *step) {
    pl_column *into = self->columns + step[1].i, *more = self->columns + step[3].i;
    if (step[5].i) move(into, self->columns + step[2].i);
    else share(into, self->columns + step[2].i);
    pl_view *vector = &into->dense;
    int64_t unit = into->type.itemsize, size = vector->shape[0];
    bool is_text = pl_holds_items(into->type);
    int64_t total = size + (step[4].i ? 1 : more->dense.shape[0]);
    if (!is_writable(into) || vector->owner->holds_items != is_text ||
        vector->data + total * unit > vector->owner->data + vector->owner->size) {
        pl_view grown;
        if (!pl_view_allocate(&grown, into->type, &(int64_t){PL_MAX(FEWEST_APPENDED, 2 * total)},
                              1))
            return pl_error_no_memory(self->call.error), false;
        copy_items(grown.data, vector, into->type);
        pl_release(vector->owner);
        *vector = grown;
    }
    char *end = vector->data + size * unit;
    /* The spare room may still hold strings that were cut from the list. */
    for (int64_t i = 0; is_text && i < total - size; i++) clear_text(self, (pl_item *)end + i);
    if (step[4].i) set_scalar(self, end, (char *)(self->scalars + step[3].i), into->type);
    else if (total == size + 1) set_scalar(self, end, more->dense.data, into->type);
    else copy_items(end, &more->dense, into->type);
    vector->shape[0] = total, into->row_stride = total * unit;
    return true;
}

/* A text that ends where a room begins is extended in place, so that it grows in linear time. Bytes
   that were written never change. */
static bool join_texts(interpreter *self, pl_item *into, pl_item first, pl_item second) {
    if (!first.size || !second.size)
        return set_text(self, into, first.size ? &first : &second), true;
    pl_item *rooms = self->rooms, joined = {first.data, first.size + second.size, first.owner};
    int at = 0;
    while (at < ROOMS - 1 && rooms[at].data != first.data + first.size) at++;
    bool extends = rooms[at].data == first.data + first.size && rooms[at].owner == first.owner;
    for (pl_item room = rooms[at]; at; at--) rooms[at] = rooms[at - 1], rooms[at - 1] = room;
    if (!extends || rooms->size < second.size) {
        if (rooms->size < joined.size) {
            size_t size = PL_MAX(SMALLEST_ROOM, joined.size + (extends ? joined.size : 0));
            pl_buffer *buffer = pl_buffer_new(size);
            if (!buffer) return pl_error_no_memory(self->call.error), false;
            pl_release(rooms->owner);
            *rooms = (pl_item){buffer->data, size, buffer};
        }
        joined.data = rooms->data, joined.owner = rooms->owner;
        pl_copy_bytes((char *)rooms->data, first.data, first.size);
        rooms->data += first.size, rooms->size -= first.size;
    }
    pl_copy_bytes((char *)rooms->data, second.data, second.size);
    rooms->data += second.size, rooms->size -= second.size;
    return set_text(self, into, &joined), true;
}

/* Where a kernel's result for this character is kept. NULL unless it is ASCII. */
static inline memo *memo_for(interpreter *self, int64_t table, const pl_item *character) {
    bool is_ascii = character->size == 1 && (uint8_t)*character->data < ASCII;
    return is_ascii ? self->memos + table * ASCII + *character->data : NULL;
}

static void store(interpreter *self, int64_t row, const pl_word *step) {
    pl_view word = {.data = (char *)(self->scalars + step[2].i)};
    const pl_view *value = step[3].i ? &word : &self->columns[step[2].i].dense;
    pl_column *output = self->outer->out[step[1].i];
    if (self->outer->rows > 1 || step[3].i) pl_output_view(self->outer, (int)step[1].i, row, value);
    else pl_output_views(self->outer, (int)step[1].i, value, pl_bytes(output->type, value->shape));
    self->outer->allocated += pl_bytes(output->type, value->shape);
}

static bool is_stopped(interpreter *self) {
    self->until_poll = POLL_PERIOD;
    return self->call.run && pl_run_stopped(self->call.run);
}

/* As in NumPy, which rounds down, and gives 0 for a divisor of 0. */
static inline int64_t remainder_of(int64_t a, int64_t b) {
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline int64_t quotient_of(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return b ? (int64_t)(0 - (uint64_t)a) : 0;
    return a / b - (a % b && (a < 0) != (b < 0));
}

#define N(at) scalars[step[at].i]
#define COLUMN(at) (self->columns + step[at].i)
/* Each instruction jumps to the next itself, which the CPU predicts better than one `switch`. */
#define LABEL(name) &&name,
#define NEXT(length) goto *labels[(step += (length))->i]
#define GO_TO(at) goto *labels[(step = code + step[at].i)->i]
/* clang-format off */
#define OPERATOR(name, field, expression) name: N(1).field = (expression); NEXT(4);
#define OPERATORS(T, sums, field) \
    OPERATOR(ADD_##T, sums, N(2).sums + N(3).sums) \
    OPERATOR(SUBTRACT_##T, sums, N(2).sums - N(3).sums) \
    OPERATOR(MULTIPLY_##T, sums, N(2).sums * N(3).sums) \
    OPERATOR(LESS_##T, u, N(2).field < N(3).field) \
    OPERATOR(LESS_EQUAL_##T, u, N(2).field <= N(3).field) \
    OPERATOR(GREATER_##T, u, N(2).field > N(3).field) \
    OPERATOR(GREATER_EQUAL_##T, u, N(2).field >= N(3).field) \
    OPERATOR(EQUAL_##T, u, N(2).field == N(3).field) \
    OPERATOR(NOT_EQUAL_##T, u, N(2).field != N(3).field)

/* Returns false if the row fails. A bool is written as a whole word, which is little-endian. */
static bool run_row(interpreter *self, int64_t row) {
    static const intptr_t one = 1, steps[] = {0, 0, 0, 0, 0};
    const pl_word *code = self->outer->params, *step = code + FIRST_INSTRUCTION;
    scalar *scalars = self->scalars;
    static const void *const labels[] = {PL_LOOP_INSTRUCTIONS(LABEL)};
    char *item;
    NEXT(0);
LOAD_SCALAR: {
    const pl_column *input = self->outer->in[step[2].i];
    set_scalar(self, &N(1), pl_cell_data(input, row), input->type);
    NEXT(3);
}
LOAD_COLUMN: load_column(COLUMN(1), self->outer, row, step); NEXT(4);
STORE:
    store(self, row, step);
    if (!self->outer->active[row]) return false;
    NEXT(4);
END: return true;
COPY_NUMBER: N(1).u = N(2).u; NEXT(3);
COPY_TEXT: set_text(self, &N(1).text, &N(2).text); NEXT(3);
SHARE: share(COLUMN(1), COLUMN(2)); NEXT(3);
MOVE: move(COLUMN(1), COLUMN(2)); NEXT(3);
FREE: clear(COLUMN(1)); NEXT(2);
JUMP: GO_TO(1);
JUMP_UNLESS:
    if (N(1).b) NEXT(3);
    GO_TO(2);
REPEAT_IF:
    if (--self->until_poll < 0 && is_stopped(self)) return false;
    if (!N(1).b) NEXT(3);
    GO_TO(2);
SWITCH:
    if (N(1).u >= (uint64_t)step[2].i) return false;
    GO_TO(3 + N(1).i);
CALL:
    if (!call_kernel(self, step)) return false;
    NEXT(step[1].i);
LOOP: {
    char *operands[] = {(char *)&N(3), (char *)&N(4), (char *)&N(5), (char *)&N(6),
                        (char *)&N(7)};
    ((pl_loop *)(uintptr_t)step[1].i)(operands, &one, steps, (void *)(uintptr_t)step[2].i);
    NEXT(8);
}
SELECT: N(1).u = N(2).b ? N(3).u : N(4).u; NEXT(5);
REQUIRE:
    if (!N(3).b) return false;
    N(1).u = N(2).u;
    NEXT(4);
REQUIRE_WITHIN:
    if (N(2).i < step[3].i || N(2).i > step[4].i) return false;
    N(1).u = N(2).u;
    NEXT(5);
DIMENSION: N(1).i = COLUMN(2)->dense.shape[step[3].i]; NEXT(4);
GET:
    if (!(item = item_among(COLUMN(2), scalars, step + 3))) return false;
    set_scalar(self, &N(1), item, COLUMN(2)->type);
    NEXT(3 + COLUMN(2)->type.rank);
GET_ROW:
    if (!(item = item_at(&COLUMN(2)->dense, N(3).i))) return false;
    clear(COLUMN(1));
    pl_column_unstack(COLUMN(1), COLUMN(2), 0, 0);
    COLUMN(1)->dense.data = item;
    COLUMN(1)->row_stride = pl_bytes(COLUMN(1)->type, COLUMN(1)->dense.shape);
    NEXT(4);
TRY_SET:
    item = item_among(COLUMN(2), scalars, step + 5);
    if (!item || !is_writable(COLUMN(2))) NEXT(5 + COLUMN(2)->type.rank);
    copy_item(item, &N(3), COLUMN(2)->type.itemsize);
    move(COLUMN(1), COLUMN(2));
    GO_TO(4);
APPEND:
    if (!append(self, step)) return false;
    NEXT(6);
RECALL: {
    const memo *kept = memo_for(self, step[3].i, &N(2).text);
    if (!kept || !kept->is_known) NEXT(5);
    set_text(self, &N(1).text, &kept->result.text);
    GO_TO(4);
}
REMEMBER: {
    memo *kept = memo_for(self, step[3].i, &N(2).text);
    if (kept) set_text(self, &kept->result.text, &N(1).text), kept->is_known = true;
    NEXT(4);
}
JOIN_TEXTS:
    if (!join_texts(self, &N(1).text, N(2).text, N(3).text)) return false;
    NEXT(4);
    OPERATOR(SAME_TEXT, u, pl_same_text(&N(2).text, &N(3).text))
    OPERATOR(NOT, u, !N(2).b)
    OPERATORS(INT, u, i)
    OPERATORS(FLOAT, f, f)
    OPERATOR(REMAINDER_INT, i, remainder_of(N(2).i, N(3).i))
    OPERATOR(FLOOR_DIVIDE_INT, i, quotient_of(N(2).i, N(3).i))
    OPERATOR(AND, u, N(2).b && N(3).b)
    OPERATOR(XOR, u, !N(2).b != !N(3).b)
    OPERATOR(INT32_TO_INT, i, (int32_t)N(2).u)
    OPERATOR(INT_TO_FLOAT, f, (double)N(2).i)
    OPERATOR(INT_TO_BOOL, u, N(2).i != 0)
    OPERATOR(BOOL_TO_INT, i, N(2).b != 0)
FAIL: return false;
}
/* clang-format on */

PL_KERNEL(while) {
    size_t registers = (size_t)call->params[0].i, operands = (size_t)call->params[1].i;
    size_t memos = (size_t)call->params[2].i * ASCII;
    size_t register_bytes = sizeof(pl_column) + sizeof(scalar);
    interpreter self = {.outer = call, .call = *call, .until_poll = POLL_PERIOD};
    self.columns = calloc(1, registers * register_bytes + memos * sizeof(memo) +
                                 2 * operands * sizeof(pl_column *));
    if (!self.columns) {
        pl_fall_back_all_for_memory(call);
        return;
    }
    self.scalars = (scalar *)(self.columns + registers);
    self.memos = (memo *)(self.scalars + registers);
    self.call.out = (pl_column **)(self.memos + memos);
    self.call.in = (const pl_column **)(self.call.out + operands);
    self.call.strings = (pl_arena){.parts = PL_STRINGS_IN_BUFFER};
    self.call.lists = self.call.masks = (pl_arena){0};
    self.call.rows = 1, self.call.active = &self.active, self.call.failed = &self.failed;
    PL_EACH_ROW(call, row) {
        self.active = 1, self.failed = 0;
        self.call.first_row = call->first_row + row;
        if (!run_row(&self, row)) pl_fall_back(call, row);
        for (size_t i = 0; i < registers; i++)
            clear(self.columns + i), clear_text(&self, &self.scalars[i].text);
        if (pl_block_is_too_large(call)) pl_fall_back_all(call);
    }
    for (size_t i = 0; i < memos; i++) clear_text(&self, &self.memos[i].result.text);
    pl_reference_cache_clear(&self.references);
    pl_release(self.call.strings.buffer);
    for (int i = 0; i < ROOMS; i++) pl_release(self.rooms[i].owner);
    free(self.columns);
}
