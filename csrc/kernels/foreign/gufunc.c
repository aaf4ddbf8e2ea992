/* Runs the inner loop of a generalised ufunc, which may raise, or write to its inputs.

   Parameters: the loop, its data, a pl_exception_check, the number of axes that it loops over, the
   number of core sizes, and for each input and then each result: its number of core axes, and
   which size each has. The inputs are contiguous, and have either all of the looped axes or none. */
#include "program/kernel.h"

enum { MOST_OPERANDS = 16, MOST_AXES = MOST_OPERANDS * PL_MAX_RANK, FIRST_OPERAND_WORD = 5 };

/* Clears the thread's Python exception, and returns whether there was one. */
typedef bool pl_exception_check(void);

typedef struct {
    char *data[MOST_OPERANDS];
    intptr_t sizes[1 + MOST_AXES], steps[MOST_OPERANDS + MOST_AXES];
    pl_view copies[MOST_OPERANDS]; /* of the inputs with core axes, which the loop may write to */
} loop_arguments;

static bool bind_input(pl_call *call, loop_arguments *to, int index, int64_t row,
                       const pl_word *core) {
    const pl_column *column = call->in[index];
    pl_view cell = pl_cell(column, row), *copy = to->copies + index;
    for (int64_t axis = 0; axis < core[0].i; axis++) {
        intptr_t *size = to->sizes + 1 + core[1 + axis].i;
        int64_t own = cell.shape[column->type.rank - core[0].i + axis];
        if (*size >= 0 && *size != own) return false;
        *size = own;
    }
    if (core[0].i && !(copy->owner && pl_is_uniform(column))) {
        pl_release(copy->owner);
        copy->owner = NULL;
        if (!pl_view_copy(copy, column->type, &cell)) return false;
    }
    to->data[index] = core[0].i ? copy->data : cell.data;
    return true;
}

static bool bind_result(pl_call *call, loop_arguments *to, int index, int64_t row,
                        const pl_word *core, const int64_t *looped) {
    int64_t shape[PL_MAX_RANK], rank = call->params[3].i;
    for (int64_t axis = 0; axis < rank; axis++) shape[axis] = looped[axis];
    for (int64_t axis = 0; axis < core[0].i; axis++)
        shape[rank + axis] = to->sizes[1 + core[1 + axis].i];
    return (to->data[call->inputs + index] = pl_output(call, index, row, shape)) != NULL;
}

static bool bind(pl_call *call, loop_arguments *to, int64_t row) {
    int operands = call->inputs + call->outputs;
    const pl_word *core = call->params + FIRST_OPERAND_WORD;
    const int64_t *looped = NULL;
    intptr_t *core_steps = to->steps + operands;
    for (int64_t i = 0; i < call->params[4].i; i++) to->sizes[1 + i] = -1;
    for (int i = 0; i < operands; i++, core_steps += core[0].i, core += 1 + core[0].i) {
        bool is_input = i < call->inputs;
        pl_type type = is_input ? call->in[i]->type : call->out[i - call->inputs]->type;
        if (is_input ? !bind_input(call, to, i, row, core)
                     : !bind_result(call, to, i - call->inputs, row, core, looped))
            return false;
        intptr_t step = type.itemsize;
        for (int64_t axis = core[0].i; axis--; step *= to->sizes[1 + core[1 + axis].i])
            core_steps[axis] = step;
        to->steps[i] = type.rank > core[0].i ? step : 0;
        if (is_input && type.rank > core[0].i) looped = pl_cell_view(call->in[i], row)->shape;
    }
    to->sizes[0] = pl_count(looped, 0, call->params[3].i);
    return true;
}

/* Compares the copies of either the constant inputs, or the others. */
static bool has_written(const pl_call *call, const loop_arguments *to, int64_t row, bool uniform) {
    for (int i = 0; i < call->inputs; i++) {
        const pl_view *copy = to->copies + i;
        if (!copy->owner || pl_is_uniform(call->in[i]) != uniform) continue;
        size_t bytes = (size_t)pl_bytes(call->in[i]->type, copy->shape);
        if (bytes && memcmp(copy->data, pl_cell_data(call->in[i], row), bytes)) return true;
    }
    return false;
}

PL_KERNEL(gufunc) {
    pl_loop *loop = (pl_loop *)(uintptr_t)call->params[0].i;
    pl_exception_check *has_raised = (pl_exception_check *)(uintptr_t)call->params[2].i;
    loop_arguments arguments;
    for (int i = 0; i < call->inputs; i++) arguments.copies[i].owner = NULL;
    call->one_shape = true;
    for (int i = 0; i < call->inputs; i++) call->one_shape &= pl_has_one_shape(call, call->in[i]);
    has_raised(); /* which gives this thread a place for an exception */
    PL_EACH_ROW(call, row) {
        bool is_bound = bind(call, &arguments, row);
        if (is_bound && arguments.sizes[0])
            loop(arguments.data, arguments.sizes, arguments.steps,
                 (void *)(uintptr_t)call->params[1].i);
        if (!is_bound || has_raised() || has_written(call, &arguments, row, false))
            pl_fall_back(call, row);
    }
    if (has_written(call, &arguments, 0, true)) pl_fall_back_all(call);
    for (int i = 0; i < call->inputs; i++) pl_release(arguments.copies[i].owner);
}
