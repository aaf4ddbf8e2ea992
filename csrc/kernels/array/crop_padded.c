#include "kernels/array/crop_padded.h"

PL_KERNEL(crop_padded) {
    pl_type type = call->out[0]->type;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        padded_crop crop;
        pl_prefetch_active(call, call->in[1], row + 1);
        char *into =
            read_crop(call, row, type.rank, &crop) ? pl_output(call, 0, row, crop.shape) : NULL;
        if (into) write_crop(into, type, &crop, pl_cell_data(call->in[0], row));
        else pl_fall_back(call, row);
    }
}
