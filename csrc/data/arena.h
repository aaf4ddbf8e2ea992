/* Hands out parts of shared buffers, which saves a `malloc` for each small result. */
#ifndef PL_ARENA_H
#define PL_ARENA_H

#include "data/buffer.h"

/* It starts zeroed, and its user releases `buffer` in the end. */
typedef struct {
    pl_buffer *buffer;
    size_t used;
} pl_arena;

/* Returns `size` bytes with a reference, or no owner when memory runs out. A new buffer has room
   for `parts` of that size, which bounds what one part keeps alive. */
static inline pl_item pl_arena_take(pl_arena *arena, size_t size, size_t parts, bool holds_items) {
    if (!arena->buffer || size > arena->buffer->size - arena->used) {
        pl_release(arena->buffer);
        size_t room = size * parts;
        *arena = (pl_arena){
            holds_items ? pl_buffer_new_items(room / sizeof(pl_item)) : pl_buffer_new(room), 0};
        if (!arena->buffer) return (pl_item){0};
    }
    arena->used += size;
    return (pl_item){arena->buffer->data + arena->used - size, size, pl_retain(arena->buffer)};
}

#endif
