/* Calls a pure Python function for each row of a block. Parameter: a pl_row_callback. */
#include "kernels/foreign/python_call.h"

#include "kernels/array/edit.h"

static void call_python(pl_call *call) {
    const pl_row_callback *python = call->params[0].p;
    python->call(python->function, call);
}

PL_KERNEL(python_call) {
    call->one_shape = pl_inputs_have_one_shape(call);
    call_python(call);
}

/* The same, for an op whose function reads a file. */
PL_KERNEL(python_read) { pl_kernel_python_call(call); }

/* The function changes its first result, which starts as the first input. */
PL_KERNEL(python_update) {
    pl_edit_begin(call);
    PL_EACH_ROW(call, row)
        if (!pl_edit_rows(call, row, 1, &(pl_view){0})) pl_fall_back(call, row);
    call_python(call);
}

/* The function sets all of its result, whose sizes are the last inputs. */
PL_KERNEL(python_fill) {
    int rank = call->out[0]->type.rank;
    PL_EACH_ROW(call, row) {
        int64_t shape[PL_MAX_RANK];
        for (int axis = 0; axis < rank; axis++)
            shape[axis] = pl_input_int(call, call->inputs - rank + axis, row);
        pl_output(call, 0, row, shape);
    }
    call_python(call);
}

/* The same, for a function that can also set only a box of it. */
PL_KERNEL(python_fill_region) { pl_kernel_python_fill(call); }
