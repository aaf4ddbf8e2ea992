#include "kernels/random/sampler.h"

/* Gives `sampler` the last axis of the result at each position of the others. */
static bool sample_broadcast(const pl_call *call, int64_t row, int arity, pl_sampler *sampler,
                             pl_stream *stream, pl_sample_run run) {
    const pl_view *result = pl_cell_view(call->out[0], row);
    int rank = call->out[0]->type.rank;
    pl_view views[PL_MOST_PARAMETERS];
    for (int i = 0; i < arity; i++) {
        const pl_column *column = call->in[PL_DRAW_INPUTS + i];
        views[i] = pl_cell(column, row);
        if (column->type.rank > rank ||
            !pl_view_broadcast(views + i, column->type.rank, rank, result->shape))
            return false;
        run.steps[i] = views[i].strides[rank - 1];
    }
    int64_t position[PL_MAX_RANK] = {0}, left = run.count;
    for (run.count = result->shape[rank - 1]; left; left -= run.count) {
        for (int i = 0; i < arity; i++) {
            run.parameters[i] = views[i].data;
            for (int axis = 0; axis < rank - 1; axis++)
                run.parameters[i] += position[axis] * views[i].strides[axis];
        }
        if (!sampler(stream, &run)) return false;
        run.into = (char *)run.into + run.count * call->out[0]->type.itemsize;
        for (int axis = rank - 1; axis-- && ++position[axis] == result->shape[axis];)
            position[axis] = 0;
    }
    return true;
}

void pl_sample(pl_call *call, int arity, pl_sampler *sampler) {
    bool has_arrays = false;
    for (int i = 0; i < arity; i++) has_arrays |= call->in[PL_DRAW_INPUTS + i]->type.rank > 0;
    PL_EACH_ROW(call, row) {
        pl_stream stream = pl_row_stream(call, row);
        pl_sample_run run = {0};
        if (!(run.into = pl_sized_output(call, row, &run.count))) continue;
        for (int i = 0; i < arity; i++)
            run.parameters[i] = pl_cell_data(call->in[PL_DRAW_INPUTS + i], row);
        bool is_done = has_arrays ? sample_broadcast(call, row, arity, sampler, &stream, run)
                                  : sampler(&stream, &run);
        /* Parameters must be valid even if nothing is drawn. */
        if (is_done && !run.count && !has_arrays)
            run.into = &(int64_t){0}, run.count = 1, is_done = sampler(&stream, &run);
        if (!is_done) PL_BAD_PARAMETER(call, row);
    }
}
