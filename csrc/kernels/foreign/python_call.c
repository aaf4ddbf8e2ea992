/* Calls a pure Python function for each row of a block. Parameter: a pl_row_callback. */
#include "kernels/foreign/python_call.h"

PL_KERNEL(python_call) {
    const pl_row_callback *python = call->params[0].p;
    call->one_shape = true;
    for (int i = 0; i < call->inputs; i++) call->one_shape &= pl_has_one_shape(call, call->in[i]);
    python->call(python->function, call);
}
