/* Matrix products. Floats use NumPy's loop, and so its BLAS, but for stacks of small matrices. A
   row's result does not depend on its chunk, since that choice and what is passed to the loop
   depend only on the row's sizes.

   Inputs: contiguous stacks of int64, float32 or float64 matrices, which broadcast. Parameters: for
   floats, the loop and its data; for each input, whether to transpose it; the most multiplications
   in one call of the loop; and whether to work out each value by itself, as `np.dot` does for more
   than two axes. */
#include <stdlib.h>

#include "base/cpu.h"
#include "kernels/array/small_matmul.h"

enum { LOOP, LOOP_DATA, TRANSPOSED, MOST_PRODUCTS = TRANSPOSED + 2, BY_ELEMENT };
/* Tiles that are multiples of this split no block of BLAS's own. */
enum { TILE_MULTIPLE = 16 };
/* BLAS starts threads for fewer multiplications if an operand is a vector. */
enum { VECTOR_DIVISOR = 32 };
/* BLAS may add products one by one, and a longer sum of float32 would drift. */
enum { LONGEST_SUM = 4096 };
/* The columns of an integer product that are summed together. */
enum { AT_ONCE = 4 };

typedef struct {
    char *data;
    intptr_t down, across; /* strides */
} matrix;

/* An m by k matrix, times a k by n one. */
typedef struct {
    const pl_call *call;
    pl_loop *loop;
    intptr_t item, m, k, n;
    intptr_t tile_m, tile_k, tile_n;
    intptr_t stack, steps[3]; /* matrices for each call of the loop, and the steps between them */
    char *partial;            /* room for a tile of the result, if k is split */
} product;

static matrix from(matrix x, intptr_t row, intptr_t column) {
    return (matrix){x.data + row * x.down + column * x.across, x.down, x.across};
}

static void call_loop(const product *p, matrix a, matrix b, matrix out, intptr_t m, intptr_t k,
                      intptr_t n) {
    const pl_word *params = p->call->params;
    intptr_t each = params[BY_ELEMENT].i;
    for (intptr_t j = 0; j < (each ? n : 1); j++)
        p->loop((char *[]){a.data, from(b, 0, j).data, from(out, 0, j).data},
                (intptr_t[]){each ? m : p->stack, each ? 1 : m, k, each ? 1 : n},
                (intptr_t[]){each ? a.down : p->steps[0], p->steps[1],
                             each ? out.down : p->steps[2], a.down, a.across, b.down, b.across,
                             out.down, out.across},
                (void *)(uintptr_t)params[LOOP_DATA].i);
}

PL_INLINE void add_to(matrix total, matrix part, intptr_t m, intptr_t n) {
#define ADD(TYPE) \
    for (intptr_t j = 0; j < n; j++) \
    ((TYPE *)from(total, i, 0).data)[j] += ((const TYPE *)from(part, i, 0).data)[j]
    for (intptr_t i = 0; i < m; i++)
        if (total.across == sizeof(float)) ADD(float);
        else ADD(double);
}
PL_DEFINE_VARIANTS(add_to, (matrix total, matrix part, intptr_t m, intptr_t n), (total, part, m, n))

/* The last tile takes in a remainder that would be too thin for BLAS's usual routine. */
static intptr_t tile_at(intptr_t first, intptr_t size, intptr_t tile) {
    return size - first < tile + TILE_MULTIPLE / 4 ? size - first : tile;
}

static void multiply_floats(const product *p, matrix a, matrix b, matrix out) {
    for (intptr_t i = 0, m; i < p->m; i += m) {
        m = tile_at(i, p->m, p->tile_m);
        for (intptr_t j = 0, n; j < p->n; j += n) {
            n = tile_at(j, p->n, p->tile_n);
            matrix total = from(out, i, j), part = {p->partial, n * p->item, p->item};
            for (intptr_t at = 0, k; at < p->k; at += k) {
                k = tile_at(at, p->k, p->tile_k);
                call_loop(p, from(a, i, at), from(b, at, j), at ? part : total, m, k, n);
                if (at) PL_DISPATCH(add_to)(total, part, m, n);
            }
        }
    }
}

/* The first row of `a` times the first columns of `b`, which share each load from it. */
PL_INLINE void sum_products(matrix a, matrix b, matrix out, intptr_t k, int columns) {
    uint64_t sums[AT_ONCE] = {0};
    for (intptr_t at = 0; at < k; at++)
        for (int j = 0; j < columns; j++)
            sums[j] += *(uint64_t *)from(a, 0, at).data * *(uint64_t *)from(b, at, j).data;
    for (int j = 0; j < columns; j++) *(uint64_t *)from(out, 0, j).data = sums[j];
}

static void multiply_integers(const product *p, matrix a, matrix b, matrix out) {
    const intptr_t m = p->m, k = p->k, n = p->n;
    for (intptr_t i = 0; i < m; i++) {
        intptr_t j = 0;
        for (; j + AT_ONCE <= n; j += AT_ONCE)
            sum_products(from(a, i, 0), from(b, 0, j), from(out, i, j), k, AT_ONCE);
        for (; j < n; j++) sum_products(from(a, i, 0), from(b, 0, j), from(out, i, j), k, 1);
    }
}

/* Halves the longest side until a tile is small enough. False when memory runs out. */
static bool choose_tiles(product *p) {
    int64_t most = p->call->params[MOST_PRODUCTS].i / (p->m == 1 && p->n == 1 ? VECTOR_DIVISOR : 1);
    p->tile_m = p->m, p->tile_k = p->k, p->tile_n = p->n;
    if (p->item == sizeof(float) && p->k > 4 * LONGEST_SUM) p->tile_k = LONGEST_SUM;
    while (most && pl_product(pl_product(p->tile_m, p->tile_k), p->tile_n) > most) {
        intptr_t *longest = p->tile_m >= p->tile_n ? &p->tile_m : &p->tile_n;
        if (p->tile_k > 2 * *longest) longest = &p->tile_k;
        *longest = (*longest / 2 + TILE_MULTIPLE - 1) / TILE_MULTIPLE * TILE_MULTIPLE;
    }
    if (p->tile_k == p->k) return true;
    p->partial =
        malloc((size_t)((p->tile_m + TILE_MULTIPLE) * (p->tile_n + TILE_MULTIPLE) * p->item));
    return p->partial;
}

static pl_view operand(const pl_call *call, int index, int64_t row) {
    const pl_column *column = call->in[index];
    pl_view view = pl_cell(column, row);
    pl_view_set_shape(&view, column->type, view.shape); /* an axis of one may have any stride */
    if (call->params[TRANSPOSED + index].i) {
        int64_t *shape = view.shape + column->type.rank - 2, rows = shape[0];
        int64_t *strides = view.strides + column->type.rank - 2, down = strides[0];
        shape[0] = shape[1], shape[1] = rows, strides[0] = strides[1], strides[1] = down;
    }
    return view;
}

/* The matrix at a flat position in the broadcast stack. */
static matrix matrix_at(const pl_view *view, int rank, const int64_t *stack_end, int64_t position) {
    matrix x = {view->data, view->strides[rank - 2], view->strides[rank - 1]};
    for (int axis = rank - 2; axis-- && position; position /= *stack_end) {
        stack_end--;
        if (view->shape[axis] > 1) x.data += position % *stack_end * view->strides[axis];
    }
    return x;
}

static intptr_t stack_step(const pl_view *view, int rank) {
    return rank > 2 && view->shape[rank - 3] > 1 ? view->strides[rank - 3] : 0;
}

static bool multiply_row(pl_call *call, int64_t row) {
    pl_type type = call->out[0]->type;
    int left = call->in[0]->type.rank, right = call->in[1]->type.rank, stacked = type.rank - 2;
    pl_view a = operand(call, 0, row), b = operand(call, 1, row);
    product p = {.call = call, .item = type.itemsize, .stack = 1};
    p.loop = (pl_loop *)(uintptr_t)call->params[LOOP].i;
    p.m = a.shape[left - 2], p.k = a.shape[left - 1], p.n = b.shape[right - 1];
    int64_t shape[PL_MAX_RANK];
    for (int axis = 0; axis < stacked; axis++) shape[axis] = 1;
    if (p.k != b.shape[right - 2] || !pl_join_shapes(shape, stacked, a.shape, left - 2) ||
        !pl_join_shapes(shape, stacked, b.shape, right - 2))
        return pl_error_set(call->error, PL_VALUE_ERROR, "the matrices' sizes do not match");
    shape[stacked] = p.m, shape[stacked + 1] = p.n;
    matrix out = {pl_output(call, 0, row, shape), p.n * p.item, p.item};
    if (!out.data) return false;
    size_t bytes = (size_t)pl_bytes(type, shape);
    if (!p.k || !bytes) return memset(out.data, 0, bytes);

    /* A stack times one matrix is one tall product. BLAS takes a global lock for each call. */
    int64_t count = pl_count(shape, 0, stacked);
    if (count > 1 && pl_count(b.shape, 0, right - 2) == 1 && !call->params[TRANSPOSED].i &&
        !call->params[BY_ELEMENT].i &&
        !pl_small_matmul_loop(p.item, shape[stacked - 1], p.m, p.k, p.n))
        p.m *= count, count = 1, stacked = 0;

    /* NumPy has another routine for a matrix and its own transpose, which it knows by address. Two
       values may share an address in some chunks only. */
    pl_buffer *copy = NULL;
    if (a.data == b.data && call->in[0] != call->in[1] && p.m == p.n && p.m > 1) {
        copy = pl_buffer_copy(b.data, (size_t)pl_bytes(call->in[1]->type, b.shape));
        b.data = copy ? copy->data : NULL;
    }
    bool done = b.data && choose_tiles(&p);
    bool is_whole = p.tile_m == p.m && p.tile_k == p.k && p.tile_n == p.n;
    if (stacked && is_whole && type.kind != PL_I64 && !call->params[BY_ELEMENT].i) {
        p.stack = shape[stacked - 1];
        p.steps[0] = stack_step(&a, left), p.steps[1] = stack_step(&b, right);
        p.steps[2] = p.m * out.down;
        pl_loop *own = pl_small_matmul_loop(p.item, p.stack, p.m, p.k, p.n);
        if (own) p.loop = own;
    }
    for (int64_t i = 0; done && i < count; i += p.stack)
        (type.kind == PL_I64 ? multiply_integers : multiply_floats)(
            &p, matrix_at(&a, left, shape + stacked, i), matrix_at(&b, right, shape + stacked, i),
            from(out, i * p.m, 0));
    free(p.partial);
    pl_release(copy);
    if (!done) pl_error_no_memory(call->error);
    return done;
}

PL_KERNEL(matmul) {
    call->one_shape = !call->in[0]->cells && !call->in[1]->cells;
    PL_EACH_ROW(call, row)
        if (!multiply_row(call, row)) pl_fall_back(call, row);
}
