#include "data/view.h"

#include <string.h>

#include "data/strided_copy.h"

bool pl_is_contiguous(pl_type type, const pl_view *view) {
    int64_t expected = type.itemsize;
    for (int axis = type.rank; axis--;) {
        if (view->shape[axis] != 1 && view->strides[axis] != expected) return false;
        expected *= view->shape[axis];
    }
    return true;
}

void pl_view_set_shape(pl_view *view, pl_type type, const int64_t *shape) {
    int64_t stride = type.itemsize;
    for (int axis = type.rank; axis--;) {
        view->shape[axis] = shape[axis];
        view->strides[axis] = stride;
        stride = pl_product(stride, shape[axis]);
    }
}

bool pl_view_allocate(pl_view *view, pl_type type, const int64_t *shape, int64_t count) {
    size_t bytes = (size_t)pl_product(pl_bytes(type, shape), count);
    view->owner =
        pl_holds_items(type) ? pl_buffer_new_items(bytes / sizeof(pl_item)) : pl_buffer_new(bytes);
    if (!view->owner) return false;
    view->data = view->owner->data;
    pl_view_set_shape(view, type, shape);
    return true;
}

bool pl_view_broadcast(pl_view *view, int rank, int wanted_rank, const int64_t *shape) {
    for (int axis = wanted_rank, own = rank - 1; axis--; own--) {
        int64_t size = own < 0 ? 1 : view->shape[own];
        if (shape[axis] < 0 || (size != 1 && size != shape[axis])) return false;
        view->strides[axis] = size == 1 ? 0 : view->strides[own];
        view->shape[axis] = shape[axis];
    }
    return true;
}

bool pl_join_shapes(int64_t *shape, int rank, const int64_t *other, int other_rank) {
    shape += rank - other_rank;
    for (int axis = 0; axis < other_rank; axis++) {
        if (shape[axis] == 1) shape[axis] = other[axis];
        else if (other[axis] != 1 && other[axis] != shape[axis]) return false;
    }
    return true;
}

/* `into_strides` is NULL for C order. */
static void copy(char *into, const int64_t *into_strides, const char *from, const int64_t *strides,
                 int rank, const int64_t *shape, int64_t unit) {
    /* Axes are innermost first. Contiguous neighbours are merged, and a contiguous tail becomes the
       unit, so a flipped image is copied as lines of 3-byte units. */
    pl_copy_axis axes[PL_MAX_RANK + 1], *last = NULL;
    int64_t at[PL_MAX_RANK + 1];
    int count = 0;
    for (int64_t axis = rank, packed = unit; axis--; packed *= shape[axis]) {
        int64_t size = shape[axis], step = strides[axis];
        int64_t into_step = into_strides ? into_strides[axis] : packed;
        if (size == 0) return;
        if (size == 1) continue;
        if (!last && step == unit && into_step == unit) {
            unit *= size;
        } else if (last && step == last->step * last->size &&
                   into_step == last->into_step * last->size) {
            last->size *= size;
        } else {
            at[count] = 0;
            *(last = axes + count++) = (pl_copy_axis){size, step, into_step};
        }
    }
    if (!count) {
        if (unit) pl_copy_bytes(into, from, (size_t)unit);
        return;
    }

    if (count == 1) at[count] = 0, axes[count++] = (pl_copy_axis){1, 0, 0};
    pl_plane_copy plane = pl_plan_plane_copy(axes[0], axes[1], unit);
    for (;;) {
        pl_copy_plane(&plane, into, from);
        int axis = 2;
        for (; axis < count && ++at[axis] == axes[axis].size; axis++) {
            from -= axes[axis].step * (axes[axis].size - 1);
            into -= axes[axis].into_step * (axes[axis].size - 1);
            at[axis] = 0;
        }
        if (axis == count) return;
        from += axes[axis].step;
        into += axes[axis].into_step;
    }
}

void pl_pack(char *into, const char *from, int rank, const int64_t *shape, const int64_t *strides,
             int64_t itemsize) {
    copy(into, NULL, from, strides, rank, shape, itemsize);
}

void pl_view_write(const pl_view *into, int64_t into_step, pl_type type, const pl_view *view,
                   int64_t count, int64_t step) {
    int64_t shape[PL_MAX_RANK + 1], strides[PL_MAX_RANK + 1], into_strides[PL_MAX_RANK + 1];
    shape[0] = count, strides[0] = step, into_strides[0] = into_step;
    for (int axis = 0; axis < type.rank; axis++) {
        shape[axis + 1] = view->shape[axis];
        strides[axis + 1] = view->strides[axis];
        into_strides[axis + 1] = into->strides[axis];
    }
    copy(into->data, into_strides, view->data, strides, type.rank + 1, shape, type.itemsize);
}

void pl_retain_items(const char *packed, pl_type type, const int64_t *shape, int64_t count) {
    if (!pl_holds_items(type)) return;
    int64_t items = count * pl_bytes(type, shape) / type.itemsize;
    /* Neighbours often share an owner, so each run of them takes one atomic step. */
    const pl_item *item = (const pl_item *)packed;
    for (int64_t first = 0, end = 0; first < items; first = end) {
        while (end < items && item[end].owner == item[first].owner) end++;
        pl_retain_many(item[first].owner, end - first);
    }
}

void pl_view_pack(char *into, pl_type type, const pl_view *view, int64_t count, int64_t step) {
    int64_t shape[PL_MAX_RANK + 1], strides[PL_MAX_RANK + 1];
    shape[0] = count, strides[0] = step;
    for (int axis = 0; axis < type.rank; axis++) {
        shape[axis + 1] = view->shape[axis];
        strides[axis + 1] = view->strides[axis];
    }
    pl_pack(into, view->data, type.rank + 1, shape, strides, type.itemsize);
    pl_retain_items(into, type, view->shape, count);
}

bool pl_view_copy(pl_view *copy, pl_type type, const pl_view *view) {
    if (!pl_view_allocate(copy, type, view->shape, 1)) return false;
    pl_view_pack(copy->data, type, view, 1, 0);
    return true;
}
