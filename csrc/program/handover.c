#include "program/handover.h"

void pl_handover_begin(pl_handover *handover, pl_column *source) {
    bool is_reserved = !source->cells && pl_buffer_is_private(source->dense.owner);
    *handover = (pl_handover){.source = source, .array = *source, .is_reserved = is_reserved};
    if (is_reserved) source->dense.owner->reserved++;
    *source = (pl_column){.type = source->type};
}

void pl_handover_enter(pl_handover *handover, pl_call *call) {
    pl_column *source = handover->source, *array = &handover->array;
    pl_column_clear(source);
    if (!array->cells) {
        pl_column_slice(source, array, 0, call->rows);
    } else if (pl_column_make_ragged(source, call->rows)) {
        PL_EACH_ROW(call, row) {
            source->cells[row] = array->cells[row];
            array->cells[row].owner = NULL;
        }
    } else {
        pl_fall_back_all_for_memory(call);
    }
}

bool pl_handover_keep(pl_handover *handover, pl_column *result, const pl_column *value,
                      int64_t case_number) {
    if (!pl_column_is_alias(value, &handover->array) || case_number >= 64 ||
        (handover->result && handover->result != result))
        return false;
    handover->result = result;
    handover->cases |= UINT64_C(1) << case_number;
    return true;
}

void pl_handover_end(pl_handover *handover) {
    if (handover->is_reserved) handover->array.dense.owner->reserved--;
    pl_column_clear(&handover->array);
    pl_column_clear(handover->source);
}
