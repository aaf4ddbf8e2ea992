#include "data/buffer.h"

#include <stdlib.h>
#include <string.h>

/* Smaller buffers are left to malloc, whose per-thread caches beat a shared list. When a few larger
   ones are freed together, malloc returns their pages to the system, and they fault in again. */
enum { SMALLEST_POOLED = 16 << 10, STEPS_PER_DOUBLING = 4, CLASSES = 64 * STEPS_PER_DOUBLING };
/* Pinning is slow, so a pinned mapping also serves sizes down to a sixteenth of its own. */
enum { PINNED_CLASSES_ABOVE = 4 * STEPS_PER_DOUBLING, SMALLEST_PINNED = 1 << 20 };
/* Large NumPy arrays begin just past the start of a page. A copy to a little further into a page is
   slow, as the CPU takes its loads to depend on its stores (4K aliasing). */
enum { POOLED_OFFSET = 2048 };
#define LARGEST_BUFFER ((size_t)1 << 46)
/* Batches and scratch buffers have separate budgets, so that neither evicts the other. */
#define SMALLEST_BATCH ((size_t)8 << 20)
#define IDLE_BYTES ((size_t)32 << 20)

_Static_assert(sizeof(pl_buffer) <= PL_ALIGNMENT, "the header fits before aligned data");

typedef struct {
    pl_buffer *by_class[CLASSES]; /* newest first, so the warmest is reused */
    size_t bytes;
    int next_victim;
} free_list;

static pl_mutex lock = PL_MUTEX_INIT;
static free_list scratch, batches, pinned;   /* idle mappings; guarded by lock */
static _Atomic(pl_buffer *) pending_decrefs; /* written under lock */
/* Threads share a count only if there are more than these, so they seldom contend for one. */
enum { COUNTS = 64 };
static struct {
    _Alignas(PL_ALIGNMENT) atomic_long buffers;
} live[COUNTS];
static atomic_int busy_threads;
static _Thread_local bool allows_pinned;

static void count_live(int change) {
    static atomic_uint threads;
    static _Thread_local atomic_long *own;
    if (!own) own = &live[threads++ % COUNTS].buffers;
    atomic_fetch_add_explicit(own, change, memory_order_relaxed);
}

/* Rounds `*size` up to one of four sizes per doubling, and returns that size's number. */
static int size_class(size_t *size) {
    int shift = 61 - __builtin_clzll(*size - 1);
    size_t steps = ((*size - 1) >> shift) + 1;
    *size = steps << shift;
    return shift * STEPS_PER_DOUBLING + (int)steps - 5;
}

/* These four need the lock. */
static pl_buffer *take_from(free_list *idle, int class) {
    pl_buffer *buffer = idle->by_class[class];
    if (!buffer) return NULL;
    idle->by_class[class] = buffer->next;
    idle->bytes -= buffer->mapped;
    return buffer;
}

static pl_buffer *take_smallest(free_list *idle, int lowest, int highest) {
    pl_buffer *buffer = NULL;
    for (int class = lowest; !buffer && class <= PL_MIN(highest, CLASSES - 1); class++)
        buffer = take_from(idle, class);
    return buffer;
}

/* Takes from each size class in turn. NULL once the list holds at most `keep` bytes. */
static pl_buffer *take_surplus(free_list *idle, size_t keep) {
    pl_buffer *victim = NULL;
    while (!victim && idle->bytes > keep)
        victim = take_from(idle, idle->next_victim = (idle->next_victim + 1) % CLASSES);
    return victim;
}

static pl_buffer *evict(free_list *idle, size_t keep) {
    pl_buffer *evicted = NULL;
    for (pl_buffer *victim; (victim = take_surplus(idle, keep)); evicted = victim)
        victim->next = evicted;
    return evicted;
}

static void unmap_all(pl_buffer *list) {
    for (pl_buffer *next; list; list = next) {
        next = list->next;
        pl_pages_unmap(list, list->mapped);
    }
}

void pl_buffer_unmap_idle(void) {
    pl_lock(&lock);
    pl_buffer *small = evict(&scratch, 0), *large = evict(&batches, 0);
    pl_unlock(&lock);
    unmap_all(small);
    unmap_all(large);
}

static pl_buffer *take_mapping(size_t *size) {
    int class = size_class(size);
    pl_lock(&lock);
    pl_buffer *buffer = allows_pinned && *size >= SMALLEST_PINNED
                            ? take_smallest(&pinned, class, class + PINNED_CLASSES_ABOVE)
                            : NULL;
    if (buffer) *size = buffer->mapped;
    else buffer = take_from(*size >= SMALLEST_BATCH ? &batches : &scratch, class);
    pl_unlock(&lock);
    if (!buffer) buffer = pl_pages_map(*size);
    if (buffer) return buffer;
    pl_buffer_unmap_idle();
    return pl_pages_map(*size);
}

static void keep_mapping(pl_buffer *buffer) {
    size_t size = buffer->mapped;
    int class = size_class(&size);
    bool is_batch = size >= SMALLEST_BATCH;
    size_t budget =
        IDLE_BYTES * (size_t)(is_batch ? PL_MAX(8, 2 * busy_threads) : PL_MAX(2, busy_threads / 3));
    free_list *idle = buffer->pinned ? &pinned : is_batch ? &batches : &scratch;
    pl_lock(&lock);
    /* Keep at least three of any size, or large batches would be remapped every time. */
    pl_buffer *evicted = buffer->pinned ? NULL : evict(idle, PL_MAX(budget, 3 * size) - size);
    buffer->next = idle->by_class[class];
    idle->by_class[class] = buffer;
    idle->bytes += size;
    pl_unlock(&lock);
    unmap_all(evicted);
}

static pl_buffer *init_buffer(pl_buffer *buffer, void *data, size_t size, size_t mapped) {
    bool is_pinned = mapped && buffer->pinned; /* a new mapping is all zeros */
    *buffer = (pl_buffer){
        .references = 1, .data = data, .size = size, .mapped = mapped, .pinned = is_pinned};
    count_live(1);
    return buffer;
}

pl_buffer *pl_buffer_new(size_t size) {
    if (size > LARGEST_BUFFER) return NULL;
#ifdef __SANITIZE_ADDRESS__
    bool pooled = false; /* the sanitizer sees only into malloc's blocks */
#else
    bool pooled = size >= SMALLEST_POOLED;
#endif
    size_t offset = pooled ? POOLED_OFFSET : sizeof(pl_buffer);
    size_t total = offset + PL_ALIGNMENT + size + PL_BUFFER_SLACK;
    pl_buffer *buffer = pooled ? take_mapping(&total) : malloc(total);
    if (!buffer) return NULL;
    uintptr_t data = ((uintptr_t)buffer + offset + PL_ALIGNMENT - 1) & -(uintptr_t)PL_ALIGNMENT;
    return init_buffer(buffer, (void *)data, size, pooled ? total : 0);
}

pl_buffer *pl_buffer_new_items(size_t count) {
    if (count > LARGEST_BUFFER / sizeof(pl_item)) return NULL;
    pl_buffer *buffer = pl_buffer_new(count * sizeof(pl_item));
    if (!buffer) return NULL;
    memset(buffer->data, 0, buffer->size);
    buffer->holds_items = true;
    return buffer;
}

pl_buffer *pl_buffer_copy(const void *data, size_t size) {
    pl_buffer *buffer = pl_buffer_new(size);
    if (buffer && size) memcpy(buffer->data, data, size);
    return buffer;
}

pl_buffer *pl_buffer_borrow(void *data, size_t size, void *foreign) {
    pl_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return NULL;
    init_buffer(buffer, data, size, 0)->foreign = foreign;
    return buffer;
}

pl_buffer *pl_buffer_alias(pl_buffer *strings) {
    bool is_wanted = strings && !strings->foreign && !strings->original;
    pl_buffer *alias = is_wanted ? malloc(sizeof *alias) : NULL;
    if (!alias) return pl_retain(strings);
    init_buffer(alias, strings->data, strings->size, 0)->original = pl_retain(strings);
    return alias;
}

/* Adjacent items often share an owner, so each run of them is released in two atomic steps. */
static void release_items(const pl_item *items, size_t count) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && items[end].owner == items[first].owner) end++;
        pl_retain_many(items[first].owner, 1 - (int64_t)(end - first));
        pl_release(items[first].owner);
    }
}

void pl_release(pl_buffer *buffer) {
    if (!buffer || atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) > 1)
        return;
    count_live(-1);
    if (buffer->holds_items) release_items((pl_item *)buffer->data, buffer->size / sizeof(pl_item));
    if (buffer->foreign) {
        pl_lock(&lock);
        buffer->next = pending_decrefs;
        pending_decrefs = buffer;
        pl_unlock(&lock);
    } else if (buffer->mapped) {
        keep_mapping(buffer);
    } else {
        pl_release(buffer->original);
        free(buffer);
    }
}

void *pl_buffer_take_pending_decref(void) {
    if (!atomic_load_explicit(&pending_decrefs, memory_order_relaxed)) return NULL;
    pl_lock(&lock);
    pl_buffer *pending = pending_decrefs;
    if (pending) pending_decrefs = pending->next;
    pl_unlock(&lock);
    void *foreign = pending ? pending->foreign : NULL;
    free(pending);
    return foreign;
}

bool pl_buffer_allow_pinned(bool allowed) {
    bool before = allows_pinned;
    allows_pinned = allowed;
    return before;
}

pl_buffer *pl_buffer_take_idle_pinned(size_t keep) {
    pl_lock(&lock);
    pl_buffer *buffer = pinned.bytes > keep ? take_smallest(&pinned, 0, CLASSES) : NULL;
    pl_unlock(&lock);
    return buffer;
}

void pl_buffer_expect_threads(int count) { busy_threads = count; }

int64_t pl_buffer_live(void) {
    int64_t total = 0;
    for (int i = 0; i < COUNTS; i++) total += live[i].buffers;
    return total;
}

static void hold_lock(void) { pl_lock(&lock); }
static void drop_lock(void) { pl_unlock(&lock); }
/* A GPU driver may leave pinned pages unmapped in a forked child. */
static void forget_pinned(void) {
    pinned = (free_list){0};
    drop_lock();
}
__attribute__((constructor)) static void register_fork_handlers(void) {
    pl_on_fork(hold_lock, drop_lock, forget_pinned);
}
