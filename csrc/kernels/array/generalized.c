#include "kernels/array/generalized.h"

#include <fenv.h>

enum { CAN_FAIL = 4, ARRAYS, CORES };

typedef struct {
    pl_loop *loop;
    void *data;
    int operands;
    int outer; /* the axes of the stack that the loop does not cover */
    pl_view views[PL_GUFUNC_OPERANDS];
    intptr_t sizes[1 + PL_GUFUNC_CORE_AXES], steps[PL_GUFUNC_OPERANDS + PL_GUFUNC_CORE_AXES];
} invocation;

static void run(invocation *v, int axis, char **args) {
    if (axis >= PL_MIN(v->outer, PL_MAX_RANK)) { /* the second bound is for GCC's analysis */
        v->loop(args, v->sizes, v->steps, v->data);
        return;
    }
    for (int64_t at = 0; at < v->views[0].shape[axis]; at++) {
        char *next[PL_GUFUNC_OPERANDS];
        for (int i = 0; i < v->operands; i++) next[i] = args[i] + at * v->views[i].strides[axis];
        run(v, axis + 1, next);
    }
}

/* Gives the loop as many of the stack's last axes as have one step between all their items. */
static void merge_axes(invocation *v, int stacked) {
    v->sizes[0] = 1;
    for (v->outer = stacked; v->outer; v->outer--) {
        int axis = v->outer - 1;
        if (v->views[0].shape[axis] == 1) continue;
        for (int i = 0; i < v->operands; i++)
            if (v->sizes[0] == 1) v->steps[i] = v->views[i].strides[axis];
            else if (v->views[i].strides[axis] != v->steps[i] * v->sizes[0]) return;
        v->sizes[0] *= v->views[0].shape[axis];
    }
}

static bool bind_operands(invocation *v, pl_call *call, int64_t row, int stacked) {
    int arrays = (int)call->params[ARRAYS].i;
    const pl_word *core = call->params + CORES;
    intptr_t *core_step = v->steps + v->operands;
    int64_t shape[PL_MAX_RANK];
    memcpy(shape, pl_cell_view(call->in[0], row)->shape, sizeof shape);
    for (int i = 0; i < v->operands; i++, core += 1 + core->i) {
        pl_view *view = v->views + i;
        int axes = (int)core->i;
        for (int axis = 0; axis < axes; axis++)
            shape[stacked + axis] = v->sizes[1 + core[1 + axis].i];
        if (i < arrays) {
            int rank = call->in[i]->type.rank;
            *view = pl_cell(call->in[i], row);
            if (!pl_same_shape(axes, view->shape + rank - axes, shape + stacked) ||
                !pl_view_broadcast(view, rank, stacked + axes, shape))
                return pl_error_set(call->error, PL_VALUE_ERROR, "the arrays' sizes do not match");
        } else {
            if (!(view->data = pl_output(call, i - arrays, row, shape))) return false;
            pl_view_set_shape(view, call->out[i - arrays]->type, shape);
        }
        for (int axis = 0; axis < axes; axis++) *core_step++ = view->strides[stacked + axis];
    }
    return true;
}

bool pl_generalized_row(pl_call *call, int64_t row) {
    int arrays = (int)call->params[ARRAYS].i;
    int stacked = call->in[0]->type.rank - (int)call->params[CORES].i;
    const pl_word *loop = call->params + (pl_input_int(call, arrays, row) ? 2 : 0);
    invocation v; /* not cleared, as most of it goes unused */
    v.loop = (pl_loop *)(uintptr_t)loop[0].i;
    v.data = (void *)(uintptr_t)loop[1].i;
    v.operands = arrays + call->outputs;
    memset(v.steps, 0, PL_GUFUNC_OPERANDS * sizeof *v.steps);
    for (int i = arrays + 1; i < call->inputs; i++)
        v.sizes[i - arrays] = pl_input_int(call, i, row);
    if (!bind_operands(&v, call, row, stacked)) return false;
    if (!pl_count(v.views[0].shape, 0, stacked)) return true;
    merge_axes(&v, stacked);
    char *args[PL_GUFUNC_OPERANDS];
    for (int i = 0; i < v.operands; i++) args[i] = v.views[i].data;
    bool can_fail = call->params[CAN_FAIL].i;
    if (can_fail && fetestexcept(FE_INVALID)) feclearexcept(FE_INVALID);
    run(&v, 0, args);
    return !(can_fail && fetestexcept(FE_INVALID)) ||
           pl_error_set(call->error, PL_VALUE_ERROR, "the matrix has no such result");
}

PL_KERNEL(generalized_loop) {
    PL_EACH_ROW(call, row)
        if (!pl_generalized_row(call, row)) pl_fall_back(call, row);
}
