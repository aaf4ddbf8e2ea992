/* Reference-counted, pooled blocks of memory. */
#ifndef PL_BUFFER_H
#define PL_BUFFER_H

#include <string.h>

#include "base/platform.h"

/* Data starts on this boundary, and at least PL_BUFFER_SLACK readable bytes follow its end. */
enum { PL_ALIGNMENT = 64, PL_BUFFER_SLACK = 32 };

typedef struct pl_buffer {
    atomic_long references;
    char *data;
    size_t size;
    size_t mapped;    /* size of the mapping that starts at this struct; 0 if from malloc */
    bool holds_items; /* data is an array of pl_item, released with the buffer */
    bool pinned;      /* its mapping is registered with a GPU's driver, and stays so */
    bool is_writable; /* borrowed, but allocated by its owner for the runtime to fill */
    bool is_cached;   /* a memory cache holds its Python object, so others get copies */
    int32_t reserved; /* references that read only what no other holder may write */
    void *foreign;    /* the Python object that owns borrowed data */
    struct pl_buffer *original; /* the buffer that this is an alias of, and holds a reference to */
    struct pl_buffer *next;     /* in a free list, or in the list of pending decrefs */
} pl_buffer;

/* One string, or one Python object (owner->foreign), in an array of them. */
typedef struct {
    const char *data;
    size_t size;
    pl_buffer *owner;
} pl_item;

static inline bool pl_same_text(const pl_item *a, const pl_item *b) {
    if (a->size != b->size || (a->size && *a->data != *b->data)) return false;
    return a->size < 2 || !memcmp(a->data, b->data, a->size);
}

/* These return NULL when memory runs out. */
pl_buffer *pl_buffer_new(size_t size);
pl_buffer *pl_buffer_new_items(size_t count);
pl_buffer *pl_buffer_copy(const void *data, size_t size);
/* Takes over one reference to `foreign`, and gives it back through pl_buffer_take_pending_decref.
 */
pl_buffer *pl_buffer_borrow(void *data, size_t size, void *foreign);

/* Returns a reference to the same strings, with a count of its own that no other thread contends
   for. If the buffer is borrowed or memory runs out, that is the buffer itself. */
pl_buffer *pl_buffer_alias(pl_buffer *strings);

static inline pl_buffer *pl_retain(pl_buffer *buffer) {
    if (buffer) atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
    return buffer;
}
void pl_release(pl_buffer *buffer);
/* Adds `count` references. A negative count drops references, but must not drop the last. */
static inline void pl_retain_many(pl_buffer *buffer, int64_t count) {
    if (buffer && count)
        atomic_fetch_add_explicit(&buffer->references, count, memory_order_relaxed);
}

/* True for memory that holds a Python object's own data. */
static inline bool pl_buffer_is_read_only(const pl_buffer *buffer) {
    return buffer->foreign && !buffer->is_writable;
}

/* True if the caller's reference is the only way to reach this memory. */
static inline bool pl_buffer_is_private(pl_buffer *buffer) {
    return buffer && !pl_buffer_is_read_only(buffer) &&
           atomic_load(&buffer->references) == 1 + buffer->reserved;
}

/* As `memcpy`. On AMD's CPUs, that is 15 times slower for a long copy to a place just after the
   source's within a page. Pooled buffers all start at one place, so any small shift would be. */
static inline void pl_copy_bytes(char *into, const char *from, size_t size) {
    enum { PAGE = 4096, NEAR = 32 };
    volatile size_t piece = 2048; /* short enough for vector moves, and not inlined */
    if (((uintptr_t)into - (uintptr_t)from - 1) % PAGE < NEAR)
        for (size_t each = piece; size > each; size -= each, into += each, from += each)
            memcpy(into, from, each);
    memcpy(into, from, size);
}

/* Prefetches for a loop that is about to write `size` bytes at `into`, and then goes on. A batch is
   seldom in cache, and one store that waits for it holds up all the later ones. */
static inline void pl_prefetch_output(const void *into, size_t size) {
    enum { AHEAD = 4096 };
    for (size_t line = 0; line < size; line += PL_ALIGNMENT)
        __builtin_prefetch((const void *)((uintptr_t)into + AHEAD + line), 1, 2);
}

/* For a loop that reads at `from`, and goes on. The hardware prefetcher stops at each page's end.
 */
static inline void pl_prefetch_input(const void *from) {
    enum { AHEAD = 4096 };
    __builtin_prefetch((const void *)((uintptr_t)from + AHEAD), 0, 3);
}

/* Reads memory in order, which is quick, before a loop reads it in an order that the hardware
   cannot foresee. It stops where a cache would be full. */
static inline void pl_warm_cache(const char *data, int64_t size) {
    enum { MOST_BYTES = 4 << 20 };
    for (int64_t at = 0; at < PL_MIN(size, MOST_BYTES); at += PL_ALIGNMENT)
        (void)*(const volatile char *)(data + at);
}

/* Workers cannot drop Python references without the GIL, so they queue them. Pops one, or NULL. */
void *pl_buffer_take_pending_decref(void);

/* Sets whether this thread may allocate pinned buffers, as it does for a GPU loader. Returns the
   previous setting. */
bool pl_buffer_allow_pinned(bool allowed);
/* If idle pinned mappings exceed `keep` bytes, removes and returns the smallest; otherwise NULL.
   The caller unpins and unmaps it, since the pool cannot unpin. */
pl_buffer *pl_buffer_take_idle_pinned(size_t keep);

/* Gives the pool's idle memory back to the system, but for what is pinned. */
void pl_buffer_unmap_idle(void);
/* Scales the budget for idle memory to the number of threads. */
void pl_buffer_expect_threads(int count);
/* How many buffers are referenced, for leak checks. */
int64_t pl_buffer_live(void);

#endif
