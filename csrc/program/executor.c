#include "program/executor.h"

#include <limits.h>
#include <stdlib.h>

#include "program/handover.h"

enum { BLOCK_BYTES = 256 << 10, MOST_BLOCK_ROWS = 4096, OUTPUT_WORDS = PL_TYPE_WORDS + 1 };
enum { GROWTH = 8 }; /* of the rows in a block, after one that was too large */
/* Calling a kernel costs about as much as copying this many bytes. */
enum { STEP_COST = 2 << 10, SHORTEST_ROW_APART = 16 << 10 };
enum { MANY_STEPS = 512, ROWS_FOR_MANY_STEPS = 64 };
enum { UNSEEN, BEING_WRITTEN, STEADY, VARYING };
#define LARGEST_TARGET (INT64_C(4) << 30)

typedef struct {
    pl_program *program;
    pl_chunk *output;
    pl_column *registers;
    pl_call call;
    /* With no target, a result's row of at least this size gets a buffer and so a block of its own.
       The consumer can then take it without a copy. */
    int64_t apart_bytes;
    bool keeps_rows_apart;
    int64_t steps; /* the kernels called for this block */
    bool out_of_memory;
} machine;

/* A switch that is running. */
typedef struct {
    int64_t case_number, count;
    pl_handover handovers[PL_MOST_HANDOVERS];
} open_switch;

static bool all_active(const pl_call *call) { return !memchr(call->active, 0, (size_t)call->rows); }

static bool make_dense(pl_column *column, int64_t rows) {
    pl_view wanted = column->dense;
    return pl_column_make_dense(column, rows, wanted.shape);
}

/* Points a result at its rows of the output, so that the kernel writes there. */
static void bind_to_output(machine *m, pl_column *result, int index) {
    pl_column *output = m->output->columns + index;
    pl_column declared = {0};
    bool fixed = pl_read_type(&declared, m->program->code + index * OUTPUT_WORDS);
    if (output->cells || pl_holds_items(output->type)) return;
    if (!output->dense.data &&
        !(fixed && pl_bytes(declared.type, declared.dense.shape) < m->apart_bytes &&
          make_dense(output, m->output->rows)))
        return;
    if (output->row_stride < PL_MASKED_ROW_BYTES && !all_active(&m->call)) return;
    for (int axis = 0; axis < result->type.rank; axis++) {
        int64_t size = result->dense.shape[axis];
        if (size >= 0 && size != output->dense.shape[axis]) return;
    }
    pl_column_slice(result, output, m->call.first_row, m->call.rows);
}

static void call_kernel(machine *m, const pl_word *step) {
    pl_call *call = &m->call;
    call->inputs = (int)step[3].i;
    call->outputs = (int)step[4].i;
    call->may_overwrite = step[5].i;
    call->one_shape = call->in_runs = false;
    const pl_word *word = step + 6;
    for (int i = 0; i < call->inputs; i++) call->in[i] = m->registers + word++->i;
    for (int i = 0; i < call->outputs; i++, word += PL_TYPE_WORDS + 2) {
        pl_column *result = call->out[i] = m->registers + word[PL_TYPE_WORDS].i;
        pl_column_clear(result);
        pl_read_type(result, word);
        if (word[PL_TYPE_WORDS + 1].i >= 0)
            bind_to_output(m, result, (int)word[PL_TYPE_WORDS + 1].i);
    }
    call->params = word;
    m->steps++;
    call->strings = (pl_arena){.parts = (size_t)PL_MIN(call->rows, PL_STRINGS_IN_BUFFER)};
    call->lists = call->masks = (pl_arena){.parts = (size_t)PL_MIN(call->rows, PL_CELLS_IN_BUFFER)};
    ((pl_kernel *)(uintptr_t)step[2].i)(call);
    if (call->strings.buffer) pl_release(call->strings.buffer);
    if (call->lists.buffer) pl_release(call->lists.buffer);
    if (call->masks.buffer) pl_release(call->masks.buffer);
}

/* Sets the active rows of `into`, whose room for them starts at `first`. */
static bool store_active(const pl_call *call, pl_column *into, int64_t capacity, int64_t first,
                         const pl_column *value) {
    if (!pl_column_is_set(into) && call->rows == capacity && all_active(call))
        return pl_column_slice(into, value, 0, capacity);
    for (int64_t row = 0, end; row < call->rows; row = end + 1) {
        const uint8_t *gap = memchr(call->active + row, 0, (size_t)(call->rows - row));
        end = gap ? gap - call->active : call->rows;
        if (end > row && !pl_column_put_rows(into, capacity, first + row, value, row, end - row))
            return false;
    }
    return true;
}

static bool store_output(machine *m, pl_column *output, const pl_column *value) {
    const pl_call *call = &m->call;
    if (!value->cells && !output->cells && output->dense.data && output->row_stride &&
        value->dense.data == pl_cell_data(output, call->first_row) &&
        pl_same_shape(value->type.rank, value->dense.shape, output->dense.shape) &&
        pl_is_contiguous(value->type, &value->dense))
        return true;
    m->keeps_rows_apart |= !value->cells && value->row_stride >= m->apart_bytes &&
                           value->dense.owner && !value->dense.owner->foreign &&
                           value->dense.owner->size <= (size_t)(call->rows * value->row_stride);
    return store_active(call, output, m->output->rows, call->first_row, value);
}

static void store_outputs(machine *m, const pl_word *step) {
    for (int i = 0; i < m->program->outputs; i++) {
        pl_column *output = m->output->columns + i;
        bool is_passthrough = m->program->code[i * OUTPUT_WORDS + PL_TYPE_WORDS].i >= 0;
        if (is_passthrough && !pl_column_is_set(output)) continue;
        if (!store_output(m, output, m->registers + step[2 + i].i)) m->out_of_memory = true;
    }
}

/* Returns the step that ended the region, or NULL if no row got there. */
static const pl_word *run_from(machine *m, const pl_word *step);

static void branch(machine *m, const pl_word *step) {
    pl_call *call = &m->call;
    const pl_column *condition = m->registers + step[2].i;
    uint8_t *if_true = call->active, if_false[MOST_BLOCK_ROWS];
    for (int64_t row = 0; row < call->rows; row++) {
        if_false[row] = if_true[row] && !*pl_cell_data(condition, row);
        if_true[row] &= !if_false[row];
    }
    run_from(m, step + step[1].i);
    call->active = if_false;
    run_from(m, m->program->code + step[3].i);
    call->active = if_true;
}

static void yield(machine *m, const pl_word *step, open_switch *open) {
    for (int64_t i = 2; i < step[1].i; i += 2) {
        pl_column *result = m->registers + step[i].i, *value = m->registers + step[i + 1].i;
        bool done = false;
        for (int64_t at = 0; !done && at < open->count; at++)
            done = pl_handover_keep(open->handovers + at, result, value, open->case_number);
        if (!done && !store_active(&m->call, result, m->call.rows, 0, value))
            pl_fall_back_all(&m->call);
    }
}

/* Stores the rows that were left in the array. If that is all of them, the array is the result. */
static void store_kept(pl_call *call, const pl_handover *handover, const pl_column *index,
                       uint8_t *kept) {
    uint8_t *all = call->active;
    for (int64_t row = 0; row < call->rows; row++)
        kept[row] = all[row] && pl_handover_kept(handover, pl_cell_int(index, row));
    if (!pl_column_is_set(handover->result) && !memcmp(kept, all, (size_t)call->rows)) {
        pl_column_slice(handover->result, &handover->array, 0, call->rows);
        return;
    }
    call->active = kept;
    bool stored = store_active(call, handover->result, call->rows, 0, &handover->array);
    call->active = all;
    if (!stored) pl_fall_back_all(call);
}

/* Runs each case on the rows that chose it. Returns the step after them all. */
static const pl_word *switch_cases(machine *m, const pl_word *step) {
    pl_call *call = &m->call;
    const pl_column *index = m->registers + step[2].i;
    int64_t cases = step[3].i;
    const pl_word *each_case = step + 5, *word = each_case + 3 * cases;
    for (int64_t left = word++->i; left--; word += PL_TYPE_WORDS + 1) {
        pl_column_clear(m->registers + word[PL_TYPE_WORDS].i);
        pl_read_type(m->registers + word[PL_TYPE_WORDS].i, word);
    }
    open_switch open;
    open.count = word->i;
    for (int64_t i = 0; i < open.count; i++)
        pl_handover_begin(open.handovers + i, m->registers + word[1 + i].i);
    uint8_t *all = call->active, chosen[MOST_BLOCK_ROWS];
    PL_EACH_ROW(call, row)
        if ((uint64_t)pl_cell_int(index, row) >= (uint64_t)cases) pl_fall_back(call, row);
    call->active = chosen;
    for (open.case_number = 0; open.case_number < cases; open.case_number++, each_case += 3) {
        for (int64_t row = 0; row < call->rows; row++)
            chosen[row] = all[row] && pl_cell_int(index, row) == open.case_number;
        if (!memchr(chosen, 1, (size_t)call->rows)) continue;
        for (int64_t i = 0; i < open.count; i++) pl_handover_enter(open.handovers + i, call);
        const pl_word *last = run_from(m, m->program->code + each_case[0].i);
        if (last && last->i == PL_YIELD) yield(m, last, &open);
        for (int64_t own = each_case[1].i; own < each_case[2].i; own++)
            pl_column_clear(m->registers + own);
    }
    call->active = all;
    for (int64_t row = 0; row < call->rows; row++) all[row] &= !call->failed[row];
    for (int64_t i = 0; i < open.count; i++) {
        if (open.handovers[i].result) store_kept(call, open.handovers + i, index, chosen);
        pl_handover_end(open.handovers + i);
    }
    return m->program->code + step[4].i;
}

static void drop(pl_call *call) {
    PL_EACH_ROW(call, row) call->failed[row] = PL_DROPPED;
}

static const pl_word *run_from(machine *m, const pl_word *step) {
    while (memchr(m->call.active, 1, (size_t)m->call.rows) && !pl_block_is_too_large(&m->call)) {
        switch (step[0].i) {
        case PL_CALL: call_kernel(m, step); break;
        case PL_FREE:
            for (int64_t i = 2; i < step[1].i; i++) pl_column_clear(m->registers + step[i].i);
            break;
        case PL_SWITCH: step = switch_cases(m, step); continue;
        case PL_YIELD: return step;
        case PL_BRANCH: branch(m, step); return step;
        case PL_RETURN: store_outputs(m, step); return step;
        case PL_DROP: drop(&m->call); return step;
        default: pl_fall_back_all(&m->call); return step;
        }
        step += step[1].i;
    }
    return NULL;
}

/* One branch may have stored its rows already, and storing does not release dense strings. */
static void discard_block(machine *m) {
    memset(m->call.failed, 0, (size_t)m->call.rows);
    for (int i = 0; i < m->program->outputs; i++) {
        pl_column *output = m->output->columns + i;
        if (!pl_holds_items(output->type) || output->cells || !output->dense.data) continue;
        pl_item *items = (pl_item *)pl_cell_data(output, m->call.first_row);
        size_t bytes = (size_t)(m->call.rows * output->row_stride);
        for (size_t at = 0; at < bytes / sizeof *items; at++) pl_release(items[at].owner);
        memset(items, 0, bytes);
    }
}

/* Runs the call's rows in blocks. `columns` hold those rows, and become the first registers. */
static void run_in_blocks(machine *m, const pl_word *step, const pl_column *columns, int count) {
    pl_program *program = m->program;
    pl_call whole = m->call, *call = &m->call;
    int64_t block = atomic_load_explicit(&program->block_rows, memory_order_relaxed);
    int64_t planned = block, most_rows = MOST_BLOCK_ROWS;
    /* A block has a fixed cost for each result, so a program with many gets larger blocks. */
    int64_t wide_bytes = PL_MIN(PL_MOST_BLOCK_BYTES / 2, INT64_C(512) * program->outputs);
    int64_t most_bytes = PL_MAX(BLOCK_BYTES, wide_bytes);
    uint8_t active[MOST_BLOCK_ROWS];
    for (int64_t done = 0; done < whole.rows && !m->out_of_memory;) {
        call->rows = PL_MIN(PL_MAX(block, 1), whole.rows - done);
        call->first_row = done;
        call->failed = whole.failed + done;
        call->allocated = m->steps = 0;
        call->active = active;
        memset(active, 1, (size_t)call->rows);
        for (int i = 0; i < count; i++) { /* borrowed, as they outlive the block */
            pl_column *borrowed = m->registers + i;
            *borrowed = columns[i];
            borrowed->cell_count = call->rows;
            if (borrowed->cells) borrowed->cells += done;
            else if (borrowed->dense.data) borrowed->dense.data += done * borrowed->row_stride;
        }
        run_from(m, step);
        for (int i = count; i < program->registers; i++) pl_column_clear(m->registers + i);
        if (pl_block_is_too_large(call)) { /* programs are pure, so they may run again */
            discard_block(m);
            block = most_rows = PL_MAX(1, call->rows / GROWTH);
            continue;
        }
        done += call->rows;
        most_rows = m->keeps_rows_apart ? 1 : PL_MIN(MOST_BLOCK_ROWS, GROWTH * most_rows);
        block = PL_MIN(most_rows, most_bytes / (call->allocated / call->rows + 1));
    }
    if (block != planned) atomic_store_explicit(&program->block_rows, block, memory_order_relaxed);
    int steps = (int)PL_MIN(m->steps, INT_MAX);
    if (steps != atomic_load_explicit(&program->block_steps, memory_order_relaxed))
        atomic_store_explicit(&program->block_steps, steps, memory_order_relaxed);
    m->call = whole;
}

static pl_chunk *blank_output(const pl_program *program, int64_t rows) {
    pl_chunk *output = pl_chunk_new(program->layout, program->outputs, rows);
    for (int i = 0; output && i < program->outputs; i++)
        pl_read_type(output->columns + i, program->code + i * OUTPUT_WORDS);
    return output;
}

static void update_guess(pl_shape_guess *guess, const pl_column *column, int64_t rows,
                         const uint8_t *failed) {
    int rank = column->type.rank, state = atomic_load(&guess->state);
    if (!rank || state == VARYING || !pl_column_is_set(column)) return;
    for (int64_t row = 0; row < rows; row++) {
        if (failed[row]) continue;
        const int64_t *shape = pl_cell_view(column, row)->shape;
        if (state == UNSEEN &&
            atomic_compare_exchange_strong(&guess->state, &state, BEING_WRITTEN)) {
            memcpy(guess->shape, shape, (size_t)rank * sizeof *shape);
            atomic_store(&guess->state, state = STEADY);
        }
        if (state == STEADY && !pl_same_shape(rank, guess->shape, shape))
            atomic_store(&guess->state, state = VARYING);
        if (state != STEADY || !column->cells) return;
    }
}

pl_chunk *pl_program_make_target(const pl_program *program, int64_t rows) {
    pl_chunk *target = blank_output(program, rows);
    bool any = false;
    for (int i = 0; target && i < program->outputs; i++) {
        pl_column *column = target->columns + i;
        const pl_shape_guess *guess = program->guesses + i;
        if (!pl_read_type(column, program->code + i * OUTPUT_WORDS)) {
            if (atomic_load(&guess->state) != STEADY) continue;
            memcpy(column->dense.shape, guess->shape, sizeof guess->shape);
        }
        if (!pl_holds_items(column->type) &&
            pl_product(pl_bytes(column->type, column->dense.shape), rows) <= LARGEST_TARGET)
            any |= make_dense(column, rows);
    }
    return any ? target : (pl_chunk_free(target), NULL);
}

int64_t pl_program_fewest_rows(const pl_program *program) {
    if (atomic_load_explicit(&program->block_steps, memory_order_relaxed) < MANY_STEPS) return 1;
    int64_t block = atomic_load_explicit(&program->block_rows, memory_order_relaxed);
    return PL_MIN(block, (int64_t)ROWS_FOR_MANY_STEPS);
}

/* Borrows a constant, or returns a copy with another owner. A string, or a short list of them, is
   often put in each row's list, and threads would contend for its reference counts. */
static pl_column constant_for(const pl_column *constant, int64_t rows) {
    enum { LONGEST_COPIED = 32, FEWEST_ROWS = 16 };
    pl_column own = {.type = constant->type, .dense = pl_cell(constant, 0)};
    pl_view copy;
    if (own.type.kind != PL_BYTES || rows < FEWEST_ROWS) return own;
    int64_t count = pl_count(own.dense.shape, 0, own.type.rank);
    if (count > LONGEST_COPIED || !pl_view_copy(&copy, own.type, &own.dense)) return own;
    pl_item *items = (pl_item *)copy.data;
    for (int64_t i = 0; i < count; i++) {
        pl_buffer *shared = items[i].owner;
        items[i].owner = pl_buffer_alias(shared);
        pl_release(shared);
    }
    own.dense = copy;
    return own;
}

pl_chunk *pl_program_run(pl_program *program, const pl_chunk *input, const uint64_t *keys,
                         pl_chunk *target, uint8_t *failed, pl_error *error, struct pl_run *run) {
    size_t count = (size_t)program->registers,
           given = (size_t)(program->inputs + program->constants->width);
    int64_t steps = atomic_load_explicit(&program->block_steps, memory_order_relaxed);
    machine m = {
        .program = program,
        .output = target ? target : blank_output(program, input->rows),
        .registers = calloc(count + given + 1, sizeof(pl_column) + 2 * sizeof(pl_column *)),
        .apart_bytes = target ? INT64_MAX : PL_MAX(SHORTEST_ROW_APART, STEP_COST * steps),
        .call = {.rows = input->rows,
                 .failed = failed,
                 .chunk = input,
                 .keys = keys,
                 .error = error,
                 .run = run,
                 .warning = &program->warning,
                 .row_index = program->row_index},
    };
    m.out_of_memory = !m.output || !m.registers || !pl_chunk_copy_tags(m.output, input, 0);
    if (!m.out_of_memory) {
        pl_column *columns = m.registers + count;
        memcpy(columns, input->columns, (size_t)program->inputs * sizeof *columns);
        m.call.out = (pl_column **)(columns + given + 1);
        m.call.in = (const pl_column **)(m.call.out + count + 1);
        const pl_column *shared = program->constants->columns;
        pl_column *constants = columns + program->inputs;
        for (int i = 0; i < program->constants->width; i++)
            constants[i] = constant_for(shared + i, input->rows);
        memset(failed, 0, (size_t)input->rows);
        run_in_blocks(&m, program->code + program->outputs * OUTPUT_WORDS, columns, (int)given);
        for (int i = 0; i < program->constants->width; i++)
            if (constants[i].dense.owner != pl_cell_view(shared + i, 0)->owner)
                pl_column_clear(constants + i);
    }
    for (int i = 0; !m.out_of_memory && i < program->outputs; i++) {
        int64_t source = program->code[i * OUTPUT_WORDS + PL_TYPE_WORDS].i;
        if (source >= 0 && !pl_column_is_set(m.output->columns + i))
            m.out_of_memory =
                !pl_column_slice(m.output->columns + i, input->columns + source, 0, input->rows);
        update_guess(program->guesses + i, m.output->columns + i, input->rows, failed);
    }
    free(m.registers);
    return m.out_of_memory ? (pl_chunk_free(m.output), NULL) : m.output;
}
