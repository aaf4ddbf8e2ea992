#include "program/loop.h"

#include <stdlib.h>

#include "program/executor.h"
#include "scheduler/run.h"

#define OPCODE(name) name,
enum { PL_LOOP_INSTRUCTIONS(OPCODE) };
enum { FIRST_INSTRUCTION = 2, FEWEST_APPENDED = 16 };
enum { POLL_PERIOD = 1024, CALL_COST = 64 }; /* in iterations that call no kernel */

typedef union {
    int64_t i;
    uint64_t u;
    double f;
    uint8_t b;
} number;

typedef struct {
    pl_call *outer;
    pl_call call; /* of one row */
    uint8_t active, failed;
    number *numbers;
    pl_column *columns;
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

static void move(pl_column *into, pl_column *from) {
    if (into == from) return;
    clear(into);
    *into = *from;
    from->dense.data = NULL, from->dense.owner = NULL;
}

static void share(pl_column *into, const pl_column *from) {
    if (into == from) return;
    clear(into);
    *into = *from;
    pl_retain(into->dense.owner);
}

static void load_column(pl_column *into, const pl_call *outer, int64_t row, const pl_word *step) {
    pl_column *from = (pl_column *)outer->in[step[2].i];
    *into = (pl_column){.type = from->type, .dense = pl_cell(from, row)};
    into->row_stride = pl_is_uniform(from) ? 0 : pl_bytes(into->type, into->dense.shape);
    pl_retain(into->dense.owner);
    if (step[3].i && outer->rows == 1) pl_column_clear(from);
}

/* Makes a kernel's result dense, and no longer a view of a number, whose word will change. */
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
        in->dense.data = (char *)(self->numbers + word[0].i), in->row_stride = 0;
    }
    const pl_word *results = word;
    for (int i = 0; i < call->outputs; i++, word += 2 + PL_TYPE_WORDS) {
        pl_column *out = call->out[i] = self->columns + word[0].i;
        clear(out);
        pl_read_type(out, word + 2);
        if (!word[1].i) continue;
        out->dense.data = (char *)(self->numbers + word[0].i), out->row_stride = out->type.itemsize;
    }
    call->params = word;
    ((pl_kernel *)(uintptr_t)step[2].i)(call);
    self->until_poll -= CALL_COST;
    if (self->failed) return false;
    for (int i = 0; i < call->outputs; i++, results += 2 + PL_TYPE_WORDS) {
        pl_column *out = call->out[i];
        char *word_of = (char *)(self->numbers + results[0].i);
        if (!results[1].i && !settle(out)) return pl_error_no_memory(call->error), false;
        if (!results[1].i || pl_cell_data(out, 0) == word_of) continue;
        copy_item(word_of, pl_cell_data(out, 0), out->type.itemsize);
        pl_column_clear(out);
    }
    return true;
}

/* NULL if the index is out of range. */
static inline char *item_at(const pl_view *vector, int64_t index) {
    int64_t size = vector->shape[0];
    if (index < -size || index >= size) return NULL;
    return vector->data + (index < 0 ? index + size : index) * vector->strides[0];
}

static inline bool is_writable(const pl_column *vector) {
    return vector->dense.strides[0] == vector->type.itemsize &&
           pl_buffer_is_private(vector->dense.owner);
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
    int64_t total = size + (step[4].i || !more->type.rank ? 1 : more->dense.shape[0]);
    if (!is_writable(into) || vector->owner->holds_items != is_text ||
        vector->data + total * unit > vector->owner->data + vector->owner->size) {
        pl_view grown;
        if (!pl_view_allocate(&grown, into->type, &(int64_t){PL_MAX(FEWEST_APPENDED, 2 * total)}, 1))
            return pl_error_no_memory(self->call.error), false;
        copy_items(grown.data, vector, into->type);
        pl_release(vector->owner);
        *vector = grown;
    }
    char *end = vector->data + size * unit;
    /* The spare room may still hold strings that were cut from the list. */
    for (int64_t i = 0; is_text && i < total - size; i++) pl_release(((pl_item *)end)[i].owner);
    if (step[4].i) copy_item(end, self->numbers + step[3].i, unit);
    else if (more->type.rank) copy_items(end, &more->dense, into->type);
    else pl_retain((*(pl_item *)end = *(pl_item *)more->dense.data).owner);
    vector->shape[0] = total, into->row_stride = total * unit;
    return true;
}

static void store(interpreter *self, int64_t row, const pl_word *step) {
    pl_view word = {.data = (char *)(self->numbers + step[2].i)};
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

#define N(at) numbers[step[at].i]
#define COLUMN(at) (self->columns + step[at].i)
#define NEXT(length) step += (length); continue
#define GO_TO(at) step = code + step[at].i; continue
#define OPERATOR(name, field, expression) case name: N(1).field = (expression); NEXT(4);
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
    number *numbers = self->numbers;
    for (char *item;;) switch (step[0].i) {
        case LOAD_NUMBER: {
            const pl_column *input = self->outer->in[step[2].i];
            copy_item(&N(1), pl_cell_data(input, row), input->type.itemsize);
            NEXT(3);
        }
        case LOAD_COLUMN: load_column(COLUMN(1), self->outer, row, step); NEXT(4);
        case STORE:
            store(self, row, step);
            if (!self->outer->active[row]) return false;
            NEXT(4);
        case END: return true;
        case COPY_NUMBER: N(1) = N(2); NEXT(3);
        case SHARE: share(COLUMN(1), COLUMN(2)); NEXT(3);
        case MOVE: move(COLUMN(1), COLUMN(2)); NEXT(3);
        case FREE: clear(COLUMN(1)); NEXT(2);
        case JUMP: GO_TO(1);
        case JUMP_UNLESS:
            if (N(1).b) { NEXT(3); }
            GO_TO(2);
        case REPEAT_IF:
            if (--self->until_poll < 0 && is_stopped(self)) return false;
            if (!N(1).b) { NEXT(3); }
            GO_TO(2);
        case SWITCH:
            if (N(1).u >= (uint64_t)step[2].i) return false;
            GO_TO(3 + N(1).i);
        case CALL:
            if (!call_kernel(self, step)) return false;
            NEXT(step[1].i);
        case LOOP: {
            char *operands[] = {(char *)&N(3), (char *)&N(4), (char *)&N(5), (char *)&N(6),
                                (char *)&N(7)};
            ((pl_loop *)(uintptr_t)step[1].i)(operands, &one, steps, (void *)(uintptr_t)step[2].i);
            NEXT(8);
        }
        case SELECT: N(1) = N(2).b ? N(3) : N(4); NEXT(5);
        case REQUIRE:
            if (!N(3).b) return false;
            N(1) = N(2);
            NEXT(4);
        case REQUIRE_WITHIN:
            if (N(2).i < step[3].i || N(2).i > step[4].i) return false;
            N(1) = N(2);
            NEXT(5);
        case DIMENSION: N(1).i = COLUMN(2)->dense.shape[step[3].i]; NEXT(4);
        case GET:
            if (!(item = item_at(&COLUMN(2)->dense, N(3).i))) return false;
            copy_item(&N(1), item, COLUMN(2)->type.itemsize);
            NEXT(4);
        case GET_ROW:
            if (!(item = item_at(&COLUMN(2)->dense, N(3).i))) return false;
            clear(COLUMN(1));
            pl_column_unstack(COLUMN(1), COLUMN(2), 0, 0);
            COLUMN(1)->dense.data = item;
            COLUMN(1)->row_stride = pl_bytes(COLUMN(1)->type, COLUMN(1)->dense.shape);
            NEXT(4);
        case TRY_SET:
            item = item_at(&COLUMN(2)->dense, N(4).i);
            if (!item || !is_writable(COLUMN(2))) { NEXT(6); }
            copy_item(item, &N(3), COLUMN(2)->type.itemsize);
            move(COLUMN(1), COLUMN(2));
            GO_TO(5);
        case APPEND:
            if (!append(self, step)) return false;
            NEXT(6);
            OPERATORS(INT, u, i)
            OPERATORS(FLOAT, f, f)
            OPERATOR(REMAINDER_INT, i, remainder_of(N(2).i, N(3).i))
            OPERATOR(FLOOR_DIVIDE_INT, i, quotient_of(N(2).i, N(3).i))
            OPERATOR(AND, u, N(2).b && N(3).b)
            OPERATOR(INT_TO_FLOAT, f, (double)N(2).i)
            OPERATOR(INT_TO_BOOL, u, N(2).i != 0)
            OPERATOR(BOOL_TO_INT, i, N(2).b != 0)
        default: return false;
        }
}

PL_KERNEL(while) {
    size_t registers = (size_t)call->params[0].i, operands = (size_t)call->params[1].i;
    size_t register_bytes = sizeof(pl_column) + sizeof(number);
    interpreter self = {.outer = call, .call = *call, .until_poll = POLL_PERIOD};
    self.columns = calloc(1, registers * register_bytes + 2 * operands * sizeof(pl_column *));
    if (!self.columns) {
        pl_fall_back_all_for_memory(call);
        return;
    }
    self.numbers = (number *)(self.columns + registers);
    self.call.out = (pl_column **)(self.numbers + registers);
    self.call.in = (const pl_column **)(self.call.out + operands);
    self.call.rows = 1, self.call.active = &self.active, self.call.failed = &self.failed;
    PL_EACH_ROW(call, row) {
        self.active = 1, self.failed = 0;
        self.call.first_row = call->first_row + row;
        if (!run_row(&self, row)) pl_fall_back(call, row);
        for (size_t i = 0; i < registers; i++) clear(self.columns + i);
        if (pl_block_is_too_large(call)) pl_fall_back_all(call);
    }
    free(self.columns);
}
