/* One strided array, and copies of it. */
#ifndef PL_VIEW_H
#define PL_VIEW_H

#include "data/buffer.h"

enum { PL_MAX_RANK = 8 };

typedef enum {
    PL_BOOL,
    PL_I8,
    PL_U8,
    PL_I16,
    PL_U16,
    PL_I32,
    PL_U32,
    PL_I64,
    PL_U64,
    PL_F16,
    PL_F32,
    PL_F64,
    PL_RAW,    /* any other fixed-size dtype: moved, never computed on */
    PL_BYTES,  /* pl_item */
    PL_OBJECT, /* pl_item */
} pl_kind;

typedef struct {
    uint8_t kind, rank;
    int32_t itemsize;
} pl_type;

typedef struct {
    char *data;
    pl_buffer *owner; /* NULL: valid only during the call, so copy it to keep it */
    int64_t shape[PL_MAX_RANK];
    int64_t strides[PL_MAX_RANK];
} pl_view;

static inline bool pl_holds_items(pl_type type) { return type.kind >= PL_BYTES; }

/* Saturates, so that an absurd shape fails to allocate rather than wraps. */
static inline int64_t pl_product(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static inline int64_t pl_bytes(pl_type type, const int64_t *shape) {
    int64_t bytes = type.itemsize;
    for (int axis = 0; axis < type.rank; axis++) bytes = pl_product(bytes, shape[axis]);
    return bytes;
}

/* The product of the sizes from axis `first` up to `end`. */
static inline int64_t pl_count(const int64_t *shape, int64_t first, int64_t end) {
    int64_t count = 1;
    for (int64_t axis = first; axis < end; axis++) count = pl_product(count, shape[axis]);
    return count;
}

static inline bool pl_same_shape(int rank, const int64_t *a, const int64_t *b) {
    for (int axis = 0; axis < rank; axis++)
        if (a[axis] != b[axis]) return false;
    return true;
}

bool pl_is_contiguous(pl_type type, const pl_view *view);
/* Gives the view this shape, with C-order strides. */
void pl_view_set_shape(pl_view *view, pl_type type, const int64_t *shape);
/* Makes `view` own room for `count` contiguous arrays. False when memory runs out. */
bool pl_view_allocate(pl_view *view, pl_type type, const int64_t *shape, int64_t count);

/* Stretches a view of `rank` axes to `shape`, as NumPy does. False if it does not fit. */
bool pl_view_broadcast(pl_view *view, int rank, int wanted_rank, const int64_t *shape);
/* Broadcasts `shape` with `other`, which has no more axes. False if they clash. */
bool pl_join_shapes(int64_t *shape, int rank, const int64_t *other, int other_rank);

/* Packs a strided array, of at most PL_MAX_RANK + 1 axes, into C order. */
void pl_pack(char *into, const char *from, int rank, const int64_t *shape, const int64_t *strides,
             int64_t itemsize);
/* Packs `count` arrays that lie `step` bytes apart, and retains the items among them. */
void pl_view_pack(char *into, pl_type type, const pl_view *view, int64_t count, int64_t step);
/* The same between strided arrays of `view`'s shape. It neither retains nor releases items. */
void pl_view_write(const pl_view *into, int64_t into_step, pl_type type, const pl_view *view,
                   int64_t count, int64_t step);
/* Retains the items in `count` packed arrays that were copied as plain bytes. */
void pl_retain_items(const char *packed, pl_type type, const int64_t *shape, int64_t count);
/* Makes `copy` own a contiguous copy. False when memory runs out. */
bool pl_view_copy(pl_view *copy, pl_type type, const pl_view *view);

#endif
