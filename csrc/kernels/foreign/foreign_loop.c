/* Runs the inner loop of another library's ufunc, which may raise, or write to its inputs.

   Inputs and parameters: as in generalized.h, after two more parameters. Those are a
   pl_exception_check, and whether the loop is given copies of its arrays, which are contiguous. */
#include "kernels/array/generalized.h"
#include "scheduler/run.h"

enum { OWN_PARAMS = 2, ARRAYS = 5 };

/* Clears the thread's Python exception, and returns whether there was one. */
typedef bool pl_exception_check(void);

typedef struct {
    const pl_column *original;
    pl_column copy; /* of one row, which it gives for every row */
} guarded_input;

/* A constant is copied once. */
static bool copy_row(guarded_input *input, int64_t row) {
    pl_view cell = pl_cell(input->original, row);
    if (input->copy.dense.owner && pl_is_uniform(input->original)) return true;
    pl_column_clear(&input->copy);
    return pl_view_copy(&input->copy.dense, input->copy.type, &cell);
}

static bool was_written(const guarded_input *input, int64_t row) {
    if (!input->copy.dense.owner) return false;
    size_t bytes = (size_t)pl_bytes(input->copy.type, input->copy.dense.shape);
    return bytes && memcmp(input->copy.dense.data, pl_cell_data(input->original, row), bytes);
}

static bool run_row(pl_call *call, int64_t row, guarded_input *inputs, int count) {
    if (call->run && pl_run_stopped(call->run)) return false;
    for (int i = 0; i < count; i++)
        if (!copy_row(inputs + i, row)) return false;
    if (!pl_generalized_row(call, row)) return false;
    for (int i = 0; i < count; i++)
        if (!pl_is_uniform(inputs[i].original) && was_written(inputs + i, row)) return false;
    return true;
}

PL_KERNEL(foreign_loop) {
    pl_exception_check *has_raised = (pl_exception_check *)(uintptr_t)call->params[0].i;
    int count = call->params[1].i ? (int)call->params[OWN_PARAMS + ARRAYS].i : 0;
    guarded_input inputs[PL_GUFUNC_OPERANDS];
    if (call->run && pl_run_is_cancelled(call->run)) { /* Python may be shutting down */
        pl_fall_back_all(call);
        return;
    }
    call->params += OWN_PARAMS;
    call->one_shape = pl_inputs_have_one_shape(call);
    for (int i = 0; i < count; i++) {
        inputs[i] = (guarded_input){call->in[i], {.type = call->in[i]->type}};
        call->in[i] = &inputs[i].copy;
    }
    has_raised(); /* which gives this thread a place for an exception */
    PL_EACH_ROW(call, row) {
        bool has_run = run_row(call, row, inputs, count);
        if (has_raised() || !has_run) pl_fall_back(call, row);
    }
    for (int i = 0; i < count; i++) {
        if (pl_is_uniform(inputs[i].original) && was_written(inputs + i, 0)) pl_fall_back_all(call);
        pl_column_clear(&inputs[i].copy);
    }
}
