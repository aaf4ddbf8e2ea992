/* Reductions, and running totals of contiguous arrays, by NumPy's loops and in NumPy's order.
   The first two parameters are the loop and its data. */
#include <stdlib.h>

#include "program/kernel.h"

/* For narrower lines, the cost of calling the loop would dominate. */
enum { SHORTEST_LINE = 16, SHORTEST_LINE_OF_VIEW = 128 };
/* NumPy adds fewer values than this in their order, and more in pairs. */
enum { SHORTEST_PAIRWISE = 8, STRIP = 1024, MOST_ADDED_IN_TURN = 64 };

typedef struct {
    pl_loop *loop;
    void *data;
    int64_t itemsize, out_itemsize;
    bool is_pairwise; /* along every axis, and not only the innermost */
    int sums_floats;  /* the kind, for a float sum; 0 if the order does not matter */
    int count;
    /* Innermost first. Neighbouring axes merge if both are kept or both are reduced. */
    struct {
        int64_t size, step, out_step; /* out_step is 0 if it is reduced */
    } axes[PL_MAX_RANK];
} reduction;

static void combine(const reduction *r, char *out, int64_t out_step, char *in, int64_t step,
                    int64_t count) {
    r->loop((char *[]){out, in, out}, &(intptr_t){count}, (intptr_t[]){out_step, step, out_step},
            r->data);
}

/* The totals stay in registers if the width is a constant. */
#define ADD_LINES(TYPE, WIDTH) \
    for (int64_t line = 0; line < lines; line++) \
        for (int64_t i = 0; i < WIDTH; i++) ((TYPE *)out)[i] += ((TYPE *)in)[line * WIDTH + i]

/* Reduces over the second axis, when the first is kept and short, as an image's channels are. */
static bool reduce_narrow(const reduction *r, int64_t lines, char *restrict out,
                          char *restrict in) {
    int64_t width = r->axes[0].size;
    if (!r->axes[0].out_step || width >= SHORTEST_LINE) return false;
    switch (r->sums_floats) {
    case PL_F32:
        if (width == 3) ADD_LINES(float, 3);
        else ADD_LINES(float, width);
        return true;
    case PL_F64:
        if (width == 3) ADD_LINES(double, 3);
        else ADD_LINES(double, width);
        return true;
    case 0:
        for (int64_t i = 0; i < width; i++)
            combine(r, out + i * r->out_itemsize, 0, in + i * r->itemsize, r->axes[1].step, lines);
        return true;
    default: return false;
    }
}

/* Reduces over a short first axis, by one call of the loop for each position on it. */
static bool reduce_short(const reduction *r, int64_t lines, char *out, char *in) {
    int64_t width = r->axes[0].size, step = r->axes[1].step;
    if (r->axes[0].out_step || width >= SHORTEST_PAIRWISE || lines < SHORTEST_LINE ||
        (r->sums_floats && r->itemsize == 2)) /* float16 is rounded only at the end */
        return false;
    for (int64_t first = 0; first < lines; first += STRIP)
        for (int64_t i = 0; i < width; i++)
            combine(r, out + first * r->out_itemsize, r->out_itemsize,
                    in + first * step + i * r->itemsize, step, PL_MIN(STRIP, lines - first));
    return true;
}

/* Takes in `size` positions along the axis. False when memory runs out. */
static bool reduce_axis(const reduction *r, int axis, int64_t size, char *out, char *in) {
    int64_t step = r->axes[axis].step, out_step = r->axes[axis].out_step, item = r->out_itemsize;
    if (!axis) return combine(r, out, out_step, in, step, size), true;
    if (r->is_pairwise && !out_step && size > MOST_ADDED_IN_TURN) {
        int64_t half = size / 2, count = r->axes[axis - 1].size * r->axes[axis - 1].out_step / item;
        char *other = calloc((size_t)count, (size_t)item);
        bool done = other && reduce_axis(r, axis, half, out, in) &&
                    reduce_axis(r, axis, size - half, other, in + half * step);
        if (done) combine(r, out, item, other, item, count);
        free(other);
        return done;
    }
    if (axis == 1 && (reduce_narrow(r, size, out, in) || reduce_short(r, size, out, in)))
        return true;
    for (int64_t i = 0; i < size; i++)
        if (!reduce_axis(r, axis - 1, r->axes[axis - 1].size, out + i * out_step, in + i * step))
            return false;
    return true;
}

/* Without `strides`, the array is contiguous. */
static void arrange(reduction *r, int rank, const int64_t *shape, const int64_t *strides,
                    int64_t reduced) {
    r->count = 0;
    for (int64_t axis = rank, packed = r->itemsize, out_step = r->out_itemsize; axis--;
         packed *= shape[axis]) {
        bool kept = !(reduced >> axis & 1);
        int64_t step = strides ? strides[axis] : packed, last = r->count - 1;
        if (shape[axis] == 1) continue;
        if (!r->count || kept != (r->axes[last].out_step != 0) ||
            step != r->axes[last].step * r->axes[last].size) {
            r->axes[r->count].size = 1;
            r->axes[r->count].step = step;
            r->axes[r->count++].out_step = kept ? out_step : 0;
        }
        r->axes[r->count - 1].size *= shape[axis];
        if (kept) out_step *= shape[axis];
    }
    if (r->count) return;
    r->axes[0].size = 1, r->axes[0].step = r->itemsize, r->axes[r->count++].out_step = 0;
}

/* Arranges `r` for the view's own strides, unless a contiguous copy is faster or sums otherwise. */
static bool reads_in_place(reduction *r, int rank, const pl_view *view, int64_t reduced) {
    reduction own = *r;
    arrange(&own, rank, view->shape, view->strides, reduced);
    /* NumPy's other loops use SIMD only without gaps. */
    bool is_sum = r->sums_floats > 0 && !own.axes[0].out_step;
    if (own.axes[0].size < SHORTEST_LINE_OF_VIEW || (r->sums_floats && own.count != r->count) ||
        (own.axes[0].step != r->itemsize && !is_sum))
        return false;
    return *r = own, true;
}

static bool reduce_rows(pl_call *call, int64_t row, int64_t rows) {
    pl_type type = call->in[0]->type, out_type = call->out[0]->type;
    pl_view view = pl_cell(call->in[0], row);
    const int64_t *shape = view.shape, reduced = call->params[2].i;
    int64_t out_shape[PL_MAX_RANK];
    for (int axis = 0, kept = 0; axis < type.rank; axis++)
        if (!(reduced >> axis & 1)) out_shape[kept++] = shape[axis];
    pl_view start = pl_cell(call->in[1], row);
    if (!pl_view_broadcast(&start, call->in[1]->type.rank, out_type.rank, out_shape))
        return pl_error_set(call->error, PL_VALUE_ERROR, "the initial value does not fit");
    char *out = pl_output(call, 0, row, out_shape);
    if (!out) return false;
    pl_view_pack(out, out_type, &start, rows, call->in[1]->row_stride);
    if (!pl_bytes(type, shape)) return true;

    reduction r = {.loop = (pl_loop *)(uintptr_t)call->params[0].i,
                   .data = (void *)(uintptr_t)call->params[1].i,
                   .itemsize = type.itemsize,
                   .out_itemsize = out_type.itemsize,
                   .is_pairwise = call->params[4].i,
                   .sums_floats = (int)call->params[3].i};
    arrange(&r, type.rank, shape, NULL, reduced);
    pl_view copy = {0};
    char *in = view.data;
    int64_t step = call->in[0]->row_stride;
    if (!pl_is_contiguous(type, &view) && !reads_in_place(&r, type.rank, &view, reduced)) {
        if (!pl_view_allocate(&copy, type, shape, rows))
            return pl_error_no_memory(call->error), false;
        pl_view_pack(in = copy.data, type, &view, rows, step);
        step = pl_bytes(type, shape);
    }
    bool done = true;
    for (int64_t i = 0, bytes = pl_bytes(out_type, out_shape); done && i < rows; i++)
        done =
            reduce_axis(&r, r.count - 1, r.axes[r.count - 1].size, out + i * bytes, in + i * step);
    pl_release(copy.owner);
    if (!done) pl_error_no_memory(call->error);
    return done;
}

/* Inputs: the array, and what each result starts from. Further parameters: a bit for each axis to
   reduce; the kind for a sum of floats, -1 if the order matters otherwise, or else 0; and whether
   to add in pairs along every axis. */
PL_KERNEL(reduce) { pl_in_runs(call, 2, reduce_rows); }

/* Further parameter: axis. */
PL_KERNEL(accumulate) {
    pl_loop *loop = (pl_loop *)(uintptr_t)call->params[0].i;
    void *data = (void *)(uintptr_t)call->params[1].i;
    pl_type type = call->in[0]->type;
    int64_t axis = call->params[2].i;
    call->one_shape = !call->in[0]->cells;
    PL_EACH_ROW(call, row) {
        pl_view array = pl_cell(call->in[0], row);
        char *out = pl_output(call, 0, row, array.shape), *in = array.data;
        if (!out || !pl_bytes(type, array.shape)) continue;
        intptr_t width = pl_count(array.shape, axis + 1, type.rank), rest = array.shape[axis] - 1;
        intptr_t line = width * type.itemsize, item = type.itemsize;
        for (int64_t left = pl_count(array.shape, 0, axis); left--;) {
            memcpy(out, in, (size_t)line);
            for (intptr_t i = 0; width < SHORTEST_LINE && rest && i < line; i += item)
                loop((char *[]){out + i, in + line + i, out + line + i}, &rest,
                     (intptr_t[]){line, line, line}, data);
            for (intptr_t i = line; width >= SHORTEST_LINE && i <= rest * line; i += line)
                loop((char *[]){out + i - line, in + i, out + i}, &width,
                     (intptr_t[]){item, item, item}, data);
            out += (rest + 1) * line, in += (rest + 1) * line;
        }
    }
}
