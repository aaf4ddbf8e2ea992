#include "kernels/array/elementwise.h"

enum { LARGEST_TILE = 4096, SCRATCH_BYTES = 28 << 10, STEP_WORDS = 8, AXES = PL_MAX_RANK + 1 };
/* In bytes of one input. About this much can be fetched ahead while a tile's steps run. */
enum { MOST_READ_AT_ONCE = 3072, SMALLEST_UNCACHED = 1 << 20 };

typedef struct {
    int64_t strides[AXES]; /* over the result's axes, rows first */
    const char *first;
    enum { CONTIGUOUS, SCALAR, STRIDED } access;
    char *scratch;
    const char *packed_from; /* what scratch holds, so that a broadcast constant is packed once */
    int64_t packed_lines;
} operand;

/* A tile is up to `lines` positions along `split`, and all of every later axis. */
typedef struct {
    const pl_call *call;
    int axes, split, steps;
    uint64_t prefetched; /* a bit for each input that is read in order, and may be out of cache */
    int64_t shape[AXES], line, lines, tile;
    int64_t last_shape[AXES]; /* of the sweep before */
    double discarded;         /* for the result that is not wanted, of a loop that has two */
    operand operands[PL_MOST_OPERANDS];
} sweep;

/* Each step fetches a part of the next tile, so that memory is read while the steps compute. */
static void prefetch_share(const sweep *s, char *const *tile, const intptr_t *step_of,
                           intptr_t count, int step) {
    for (uint64_t left = s->prefetched; left; left &= left - 1) {
        const int i = __builtin_ctzll(left);
        const intptr_t bytes = count * step_of[i], share = bytes / s->steps;
        for (intptr_t at = step * share; at < (step + 1) * share; at += PL_ALIGNMENT)
            __builtin_prefetch((const void *)((uintptr_t)tile[i] + (uintptr_t)(bytes + at)), 0, 2);
    }
}

static void run_steps(sweep *s, char **tile, intptr_t *step_of, intptr_t count, char *out) {
    const pl_word *word = s->call->params + 1;
    for (int step = 0, result = s->call->inputs; step < s->steps; step++, result++) {
        char *args[5];
        intptr_t steps[5], varies = step == s->steps - 1;
        int arity = (int)word[2].i;
        for (int i = 0; i < arity; i++) {
            args[i] = tile[word[3 + i].i];
            varies |= steps[i] = step_of[word[3 + i].i];
        }
        int kept = arity + (int)word[7].i, other = arity + !word[7].i;
        args[kept] = tile[result] = step == s->steps - 1 ? out : s->operands[result].scratch;
        steps[kept] = (intptr_t)word[6].i;
        args[other] = (char *)&s->discarded;
        steps[other] = 0;
        step_of[result] = varies ? steps[kept] : 0;
        intptr_t length = varies ? count : 1;
        if (s->prefetched) prefetch_share(s, tile, step_of, count, step);
        ((pl_loop *)(uintptr_t)word[0].i)(args, &length, steps, (void *)(uintptr_t)word[1].i);
        word += STEP_WORDS;
    }
}

static void run_tile(sweep *s, const int64_t *at, int64_t lines, char *out) {
    char *tile[PL_MOST_OPERANDS];
    intptr_t step_of[PL_MOST_OPERANDS];
    for (int i = 0; i < s->call->inputs; i++) {
        operand *in = s->operands + i;
        const char *from = in->first;
        for (int axis = 0; axis <= s->split; axis++) from += at[axis] * in->strides[axis];
        step_of[i] = in->access == SCALAR ? 0 : s->call->in[i]->type.itemsize;
        tile[i] = in->access == STRIDED ? in->scratch : (char *)from;
        if (in->access != STRIDED || (from == in->packed_from && lines <= in->packed_lines))
            continue;
        int64_t box[AXES] = {lines};
        for (int axis = s->split + 1; axis < s->axes; axis++) box[axis - s->split] = s->shape[axis];
        pl_pack(in->scratch, from, s->axes - s->split, box, in->strides + s->split, step_of[i]);
        in->packed_from = from;
        in->packed_lines = lines;
    }
    run_steps(s, tile, step_of, (intptr_t)(lines * s->line), out);
}

static void bind_operand(sweep *s, int index, int64_t row, bool same_shape) {
    const pl_column *column = s->call->in[index];
    const pl_view *view = pl_cell_view(column, row);
    operand *in = s->operands + index;
    in->first = pl_cell_data(column, row);
    if (same_shape && !column->cells) return;
    in->packed_from = NULL;
    in->strides[0] = column->row_stride;
    for (int axis = 1, own = column->type.rank - s->axes + 1; axis < s->axes; axis++, own++)
        in->strides[axis] = own < 0 || view->shape[own] == 1 ? 0 : view->strides[own];

    bool contiguous = true, scalar = true;
    int64_t expected = column->type.itemsize;
    for (int axis = s->axes - 1; axis >= s->split; expected *= s->shape[axis--]) {
        if ((axis == s->split ? s->lines : s->shape[axis]) == 1) continue;
        contiguous &= in->strides[axis] == expected;
        scalar &= in->strides[axis] == 0;
    }
    in->access = scalar ? SCALAR : contiguous ? CONTIGUOUS : STRIDED;
}

static void sweep_rows(sweep *s, int64_t row, int64_t rows, char *out) {
    s->shape[0] = rows;
    for (int axis = 0; axis < s->axes; axis++)
        if (!s->shape[axis]) return;
    s->line = 1;
    for (s->split = s->axes - 1; s->split > 0 && s->line * s->shape[s->split] <= s->tile;
         s->split--)
        s->line *= s->shape[s->split];
    s->lines = PL_MIN(s->tile / s->line, s->shape[s->split]);
    bool same_shape = pl_same_shape(s->axes, s->shape, s->last_shape);
    memcpy(s->last_shape, s->shape, sizeof s->shape);
    for (int i = 0; i < s->call->inputs; i++) bind_operand(s, i, row, same_shape);
    /* One step on operands that need no packing uses no scratch, and so needs no tiles. */
    bool is_direct = s->steps == 1 && s->lines > 1;
    for (int i = 0; i < s->call->inputs; i++) is_direct &= s->operands[i].access != STRIDED;
    if (is_direct) s->lines = s->shape[s->split];
    s->prefetched = 0;
    for (int i = 0; s->steps > 1 && i < s->call->inputs; i++) {
        const pl_buffer *owner = pl_cell_view(s->call->in[i], row)->owner;
        if (s->operands[i].access == CONTIGUOUS && owner && owner->size >= SMALLEST_UNCACHED)
            s->prefetched |= UINT64_C(1) << i;
    }

    int64_t at[AXES] = {0}, line_bytes = s->line * s->call->out[0]->type.itemsize;
    for (;;) {
        int64_t lines = PL_MIN(s->lines, s->shape[s->split] - at[s->split]);
        run_tile(s, at, lines, out);
        out += lines * line_bytes;
        at[s->split] += lines;
        for (int axis = s->split; at[axis] == s->shape[axis]; at[--axis]++) {
            if (!axis) return;
            at[axis] = 0;
        }
    }
}

static bool broadcast(sweep *s, int64_t row) {
    for (int axis = 1; axis < s->axes; axis++) s->shape[axis] = 1;
    for (int i = 0; i < s->call->inputs; i++) {
        const pl_column *column = s->call->in[i];
        if (!pl_join_shapes(s->shape, s->axes, pl_cell_view(column, row)->shape, column->type.rank))
            return pl_error_set(s->call->error, PL_VALUE_ERROR, "shapes do not broadcast");
    }
    return true;
}

/* Not for short rows, of which the inactive ones are computed too. */
static bool can_overwrite(const pl_call *call, const int64_t *shape) {
    const pl_column *first = call->in[0], *result = call->out[0];
    return call->may_overwrite && !pl_column_is_set(result) &&
           first->row_stride >= PL_MASKED_ROW_BYTES && first->type.rank == result->type.rank &&
           pl_same_shape(first->type.rank, first->dense.shape, shape) &&
           first->row_stride == pl_bytes(result->type, shape) &&
           pl_is_contiguous(first->type, &first->dense) && pl_buffer_is_private(first->dense.owner);
}

/* For one number in each row, where planning a sweep would cost more than the sweep. */
static bool sweep_numbers(sweep *s, pl_call *call) {
    char *tile[PL_MOST_OPERANDS];
    intptr_t step_of[PL_MOST_OPERANDS];
    if (s->axes > 1 || call->rows > s->tile) return false;
    for (int i = 0; i < call->inputs; i++) {
        const pl_column *in = call->in[i];
        if (in->cells || (in->row_stride && in->row_stride != in->type.itemsize)) return false;
        tile[i] = in->dense.data, step_of[i] = call->rows > 1 ? in->row_stride : 0;
    }
    char *out = pl_output_all(call, 0, NULL);
    if (out) run_steps(s, tile, step_of, call->rows, out);
    return true;
}

/* Whether all rows have one result, as for the table that a chain of steps was folded into. */
static bool is_constant(const pl_call *call) {
    for (int i = 0; i < call->inputs; i++)
        if (!pl_is_uniform(call->in[i])) return false;
    return call->rows > 1 && !pl_column_is_set(call->out[0]);
}

static void sweep_constant(sweep *s, pl_call *call) {
    pl_view result;
    if (!pl_view_allocate(&result, call->out[0]->type, s->shape + 1, 1)) {
        pl_fall_back_all_for_memory(call);
        return;
    }
    sweep_rows(s, 0, 1, result.data);
    pl_output_views(call, 0, &result, 0);
    pl_release(result.owner);
}

static void sweep_dense(sweep *s, pl_call *call) {
    if (!broadcast(s, 0)) {
        pl_fall_back_all(call);
        return;
    }
    if (is_constant(call)) {
        sweep_constant(s, call);
        return;
    }
    if (can_overwrite(call, s->shape + 1))
        pl_output_views(call, 0, &call->in[0]->dense, call->in[0]->row_stride);
    char *out = pl_output_all(call, 0, s->shape + 1);
    int64_t row_bytes = call->out[0]->row_stride;
    for (int64_t row = 0, end; out && row < call->rows; row = end + 1) {
        const uint8_t *gap = row_bytes < PL_MASKED_ROW_BYTES
                                 ? NULL
                                 : memchr(call->active + row, 0, (size_t)(call->rows - row));
        end = gap ? gap - call->active : call->rows;
        sweep_rows(s, row, end - row, out + row * row_bytes);
    }
}

static void sweep_ragged(sweep *s, pl_call *call) {
    call->one_shape = true;
    for (int i = 0; i < call->inputs && call->one_shape; i++)
        call->one_shape = pl_has_one_shape(call, call->in[i]);
    PL_EACH_ROW(call, row) {
        for (int i = 0; i < call->inputs; i++) pl_prefetch_active(call, call->in[i], row + 1);
        char *out = broadcast(s, row) ? pl_output(call, 0, row, s->shape + 1) : NULL;
        if (out) sweep_rows(s, row, 1, out);
        else pl_fall_back(call, row);
    }
}

PL_KERNEL(elementwise) {
    sweep s;
    s.call = call;
    s.last_shape[0] = -1;
    s.prefetched = 0;
    s.axes = call->out[0]->type.rank + 1;
    s.steps = (int)call->params[0].i;

    int count = call->inputs + s.steps - 1; /* the last step writes to the result */
    int64_t itemsizes[PL_MOST_OPERANDS], total = 1;
    bool dense = true;
    for (int i = 0; i < count; i++) {
        const pl_column *input = i < call->inputs ? call->in[i] : NULL;
        if (!input) itemsizes[i] = call->params[(i - call->inputs) * STEP_WORDS + 7].i;
        else itemsizes[i] = !input->type.rank && pl_is_uniform(input) ? 0 : input->type.itemsize;
        dense &= !input || !input->cells;
        total += itemsizes[i];
    }
    s.tile = PL_MIN(LARGEST_TILE, SCRATCH_BYTES / total);
    for (int i = 0; s.steps > 1 && s.axes > 1 && i < call->inputs; i++)
        s.tile = PL_MIN(s.tile, MOST_READ_AT_ONCE / PL_MAX(1, itemsizes[i]));
    s.tile &= -(int64_t)16;

    /* Keep gaps: NumPy treats adjacent arrays as overlapping, and then uses other loops. */
    _Alignas(PL_ALIGNMENT) char scratch[SCRATCH_BYTES + 2 * PL_ALIGNMENT * PL_MOST_OPERANDS];
    for (int64_t i = 0, used = 0; i < count; i++) {
        s.operands[i].scratch = scratch + used;
        used += (s.tile * itemsizes[i] / PL_ALIGNMENT + 2) * PL_ALIGNMENT;
    }
    if (!sweep_numbers(&s, call)) (dense ? sweep_dense : sweep_ragged)(&s, call);
}
