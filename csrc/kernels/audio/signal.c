/* Steps along the last axis of a signal. */
#include "program/kernel.h"

/* Parameters: a frame's length, and the step between frames. The result is a view. */
PL_KERNEL(frames) {
    int last = call->in[0]->type.rank - 1;
    int64_t length = call->params[0].i, step = call->params[1].i;
    PL_EACH_ROW(call, row) {
        pl_view view = pl_cell(call->in[0], row);
        view.shape[last] = view.shape[last] < length ? 0 : (view.shape[last] - length) / step + 1;
        view.shape[last + 1] = length;
        view.strides[last + 1] = view.strides[last];
        view.strides[last] *= step;
        pl_output_view(call, 0, row, &view);
    }
}

/* Input: contiguous signals. Parameters: NumPy's loop, its data, and the size of a spectrum. */
PL_KERNEL(rfft) {
    pl_type type = call->in[0]->type;
    int last = type.rank - 1;
    float single = 1;
    double wide = 1;
    PL_EACH_ROW(call, row) {
        int64_t shape[PL_MAX_RANK];
        memcpy(shape, pl_cell_view(call->in[0], row)->shape, sizeof shape);
        intptr_t sizes[] = {pl_count(shape, 0, last), shape[last], call->params[2].i};
        intptr_t real = type.itemsize, pair = 2 * real;
        intptr_t steps[] = {sizes[1] * real, 0, sizes[2] * pair, real, pair};
        shape[last] = sizes[2];
        char *args[] = {pl_cell_data(call->in[0], row),
                        type.kind == PL_F32 ? (char *)&single : (char *)&wide,
                        pl_output(call, 0, row, shape)};
        if (args[2] && sizes[0])
            ((pl_loop *)(uintptr_t)call->params[0].i)(args, sizes, steps,
                                                      (void *)(uintptr_t)call->params[1].i);
    }
}
