/* Retains and releases a few buffers again and again, on one thread, without atomic steps. */
#ifndef PL_REFERENCE_CACHE_H
#define PL_REFERENCE_CACHE_H

#include "data/buffer.h"

enum { PL_CACHED_BUFFERS = 16 };

/* Holds at least one spare reference to each of its buffers. It starts zeroed. */
typedef struct {
    struct pl_spare_references {
        pl_buffer *buffer;
        int64_t count;
    } entries[PL_CACHED_BUFFERS];
} pl_reference_cache;

static inline struct pl_spare_references *pl_cache_entry(pl_reference_cache *cache,
                                                         const pl_buffer *buffer) {
    return cache->entries + ((uintptr_t)buffer * UINT64_C(0x9E3779B97F4A7C15) >> 60);
}

static inline void pl_drop_spare_references(struct pl_spare_references *entry) {
    if (!entry->buffer) return;
    pl_retain_many(entry->buffer, 1 - entry->count);
    pl_release(entry->buffer);
    entry->buffer = NULL;
}

static inline void pl_cached_retain(pl_reference_cache *cache, pl_buffer *buffer) {
    enum { TAKEN_AT_ONCE = 1024 };
    if (!buffer) return;
    struct pl_spare_references *entry = pl_cache_entry(cache, buffer);
    if (entry->buffer != buffer) {
        pl_drop_spare_references(entry);
        *entry = (struct pl_spare_references){buffer, 0};
    }
    if (entry->count < 2) pl_retain_many(buffer, TAKEN_AT_ONCE), entry->count += TAKEN_AT_ONCE;
    entry->count--;
}

static inline void pl_cached_release(pl_reference_cache *cache, pl_buffer *buffer) {
    if (!buffer) return;
    struct pl_spare_references *entry = pl_cache_entry(cache, buffer);
    if (entry->buffer == buffer) entry->count++;
    else pl_release(buffer);
}

static inline void pl_reference_cache_clear(pl_reference_cache *cache) {
    for (int i = 0; i < PL_CACHED_BUFFERS; i++) pl_drop_spare_references(cache->entries + i);
}

#endif
