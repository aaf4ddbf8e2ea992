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
