/* Hands out parts of shared buffers, which saves a `malloc` for each small result. */
#ifndef PL_ARENA_H
#define PL_ARENA_H

#include "data/buffer.h"

/* Its user sets `parts`, and releases `buffer` in the end. */
typedef struct {
    /* A new buffer has room for this many of its first part. That bounds what one keeps alive. */
    size_t parts;
    pl_buffer *buffer;
    size_t used;
} pl_arena;

/* Returns `size` bytes with a reference, or no owner when memory runs out. */
static inline pl_item pl_arena_take(pl_arena *arena, size_t size, bool holds_items) {
    if (!arena->buffer || size > arena->buffer->size - arena->used) {
        pl_release(arena->buffer);
        size_t room = size * arena->parts;
        arena->used = 0;
        arena->buffer =
            holds_items ? pl_buffer_new_items(room / sizeof(pl_item)) : pl_buffer_new(room);
        if (!arena->buffer) return (pl_item){0};
    }
    arena->used += size;
    return (pl_item){arena->buffer->data + arena->used - size, size, pl_retain(arena->buffer)};
}

#endif
