#include "core/view.h"

#include <string.h>

#include "core/lines.h"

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

void pl_pack(char *into, const char *from, int rank, const int64_t *shape, const int64_t *strides,
             int64_t itemsize) {
    /* Innermost first. Axes that run on from their neighbour merge with it, and a contiguous
       tail becomes the unit, so a flipped image is lines of 3-byte units. */
    int64_t sizes[PL_MAX_RANK + 1], steps[PL_MAX_RANK + 1], unit = itemsize;
    int axes = 0;
    for (int axis = rank; axis--;) {
        if (shape[axis] == 0) return;
        if (shape[axis] == 1) continue;
        if (!axes && strides[axis] == unit) {
            unit *= shape[axis];
        } else if (axes && strides[axis] == steps[axes - 1] * sizes[axes - 1]) {
            sizes[axes - 1] *= shape[axis];
        } else {
            sizes[axes] = shape[axis];
            steps[axes++] = strides[axis];
        }
    }
    if (!axes) {
        if (unit) memcpy(into, from, (size_t)unit);
        return;
    }

    pl_line_copier *copy_line = pl_choose_line_copier(unit, steps[0]);
    int64_t at[PL_MAX_RANK + 1] = {0};
    for (;;) {
        copy_line(into, from, sizes[0], steps[0], unit);
        into += sizes[0] * unit;
        int axis = 1;
        for (; axis < axes && ++at[axis] == sizes[axis]; axis++) {
            from -= steps[axis] * (sizes[axis] - 1);
            at[axis] = 0;
        }
        if (axis == axes) return;
        from += steps[axis];
    }
}

void pl_view_pack(char *into, pl_type type, const pl_view *view, int64_t count, int64_t step) {
    int64_t shape[PL_MAX_RANK + 1] = {count}, strides[PL_MAX_RANK + 1] = {step};
    for (int axis = 0; axis < type.rank; axis++) {
        shape[axis + 1] = view->shape[axis];
        strides[axis + 1] = view->strides[axis];
    }
    pl_pack(into, view->data, type.rank + 1, shape, strides, type.itemsize);
    if (!pl_holds_items(type)) return;
    int64_t items = count * pl_bytes(type, view->shape) / type.itemsize;
    for (int64_t i = 0; i < items; i++) pl_retain(((pl_item *)into)[i].owner);
}

bool pl_view_copy(pl_view *copy, pl_type type, const pl_view *view) {
    if (!pl_view_allocate(copy, type, view->shape, 1)) return false;
    pl_view_pack(copy->data, type, view, 1, 0);
    return true;
}
