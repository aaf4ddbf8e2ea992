/* Counted blocks of memory, recycled once their last reference is gone. */
#ifndef PL_BUFFER_H
#define PL_BUFFER_H

#include "base/platform.h"

/* Data starts on this boundary, and at least PL_BUFFER_SLACK readable bytes follow its end. */
enum { PL_ALIGNMENT = 64, PL_BUFFER_SLACK = 32 };

typedef struct pl_buffer {
    atomic_long references;
    char *data;
    size_t size;
    size_t mapped;          /* size of the mapping that starts at this struct; 0 if from malloc */
    bool holds_items;       /* data is an array of pl_item, released with the buffer */
    bool pinned;            /* its mapping is registered with a GPU's driver, and stays so */
    void *foreign;          /* the Python object that owns borrowed data */
    struct pl_buffer *next; /* in a free list, or among the orphans */
} pl_buffer;

/* One string, or one Python object (owner->foreign), in an array of them. */
typedef struct {
    const char *data;
    size_t size;
    pl_buffer *owner;
} pl_item;

/* These return NULL when memory runs out. */
pl_buffer *pl_buffer_new(size_t size);
pl_buffer *pl_buffer_new_items(size_t count);
pl_buffer *pl_buffer_copy(const void *data, size_t size);
/* Takes over one reference to `foreign`, and gives it back through pl_buffer_take_orphan. */
pl_buffer *pl_buffer_borrow(void *data, size_t size, void *foreign);

static inline pl_buffer *pl_retain(pl_buffer *buffer) {
    if (buffer) atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    return buffer;
}
void pl_release(pl_buffer *buffer);
/* Takes `count` references at once; or if it is negative, gives back some that are not the last. */
static inline void pl_retain_many(pl_buffer *buffer, int64_t count) {
    if (buffer && count)
        atomic_fetch_add_explicit(&buffer->references, count, memory_order_relaxed);
}

/* True if the caller's reference is the only way to reach this memory. */
static inline bool pl_buffer_is_private(pl_buffer *buffer) {
    return buffer && !buffer->foreign && atomic_load(&buffer->references) == 1;
}

/* Workers may not take the GIL to drop a Python object, so they leave it here. NULL if none. */
void *pl_buffer_take_orphan(void);

/* Whether this thread's new buffers may be pinned ones. Only work for a GPU's loader asks for that.
   Returns the setting from before. */
bool pl_buffer_allow_pinned(bool allowed);
/* Only whoever pinned a mapping can unpin it, so the pool never unmaps one. This gives up the
   smallest idle one, for pl_pages_unmap, if they take more than `keep` bytes. Otherwise NULL. */
pl_buffer *pl_buffer_take_idle_pinned(size_t keep);

/* More threads need more idle memory kept for them. */
void pl_buffer_expect_threads(int count);
/* How many buffers are referenced, for leak checks. */
int64_t pl_buffer_live(void);

#endif
