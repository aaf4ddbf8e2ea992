#include "codecs/jpeg/row_index.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"

enum { LANES = 4, FIRST_BUCKETS = 64, MALLOC_OVERHEAD = 16, FINE_SHARE = 4 };

typedef struct entry {
    struct entry *next;
    pl_file_key key;
    int32_t rows, columns, spacing, known;
    pl_row_start starts[];
} entry;

struct pl_row_index {
    uint64_t secret; /* so that no file can be made to collide with another */
    _Atomic int64_t bytes, limit, hits;
    atomic_flag busy; /* guards the rest */
    entry **buckets;
    size_t bucket_count, entries;
};

static bool try_lock(pl_row_index *index) {
    for (int tries = 0; tries < 256; tries++)
        if (!atomic_flag_test_and_set_explicit(&index->busy, memory_order_acquire)) return true;
    return false;
}

static void unlock(pl_row_index *index) {
    atomic_flag_clear_explicit(&index->busy, memory_order_release);
}

pl_row_index *pl_row_index_new(void) {
    pl_row_index *index = calloc(1, sizeof *index);
    if (index) index->secret = pl_derive((uint64_t)pl_now(), (uintptr_t)index);
    return index;
}

/* Does nothing if the lock is held: another thread may have held it when the process forked. */
static void forget(pl_row_index *index) {
    if (!try_lock(index)) return;
    for (size_t i = 0; i < index->bucket_count; i++)
        for (entry *one = index->buckets[i], *next; one; one = next) next = one->next, free(one);
    free(index->buckets);
    index->buckets = NULL;
    index->bucket_count = index->entries = 0;
    index->bytes = 0;
    unlock(index);
}

void pl_row_index_free(pl_row_index *index) {
    if (index) forget(index);
    free(index);
}

void pl_row_index_limit(pl_row_index *index, int64_t bytes) {
    index->limit = bytes;
    if (index->bytes > bytes) forget(index);
}

int64_t pl_row_index_bytes(const pl_row_index *index) { return index->bytes; }
int64_t pl_row_index_hits(const pl_row_index *index) { return index->hits; }

static uint64_t folded_product(uint64_t a, uint64_t b) {
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

pl_file_key pl_row_index_key(const pl_row_index *index, const uint8_t *data, size_t size) {
    uint64_t lanes[LANES], salts[LANES], words[2 * LANES], sums[LANES] = {0};
    for (uint64_t i = 0; i < LANES; i++)
        lanes[i] = pl_derive(index->secret, i), salts[i] = pl_derive(index->secret, LANES + i);
    for (size_t at = 0; at < size; at += sizeof words) {
        if (size - at >= sizeof words) memcpy(words, data + at, sizeof words);
        else memcpy(memset(words, 0, sizeof words), data + at, size - at);
        /* The sum covers every state of its lane, so one collision in a lane is not enough. */
        for (int i = 0; i < LANES; i++)
            sums[i] += lanes[i] =
                folded_product(words[2 * i] ^ salts[i], words[2 * i + 1] ^ lanes[i]);
    }
    pl_file_key key = {.size = size};
    for (int i = 0; i < LANES; i++) {
        key.hash[0] = pl_derive(key.hash[0], lanes[i]);
        key.hash[1] = pl_derive(key.hash[1], sums[i]);
    }
    return key;
}

static entry **bucket_of(const pl_row_index *index, pl_file_key key) {
    return index->buckets + (key.hash[0] & (index->bucket_count - 1));
}

static entry *find(const pl_row_index *index, pl_file_key key, const pl_entry_points *points) {
    entry *one = index->buckets ? *bucket_of(index, key) : NULL;
    while (one && (memcmp(&one->key, &key, sizeof key) || one->rows != points->rows ||
                   one->columns != points->columns))
        one = one->next;
    return one;
}

void pl_row_index_get(pl_row_index *index, pl_file_key key, pl_entry_points *points) {
    /* One point in each row gains most of what there is to gain, so those get most of the room. */
    if (!points->spacing || index->bytes >= index->limit / FINE_SHARE)
        points->spacing = PL_MAX(points->columns, PL_FINE_SPACING);
    points->known = 0;
    if (!try_lock(index)) return;
    const entry *found = find(index, key, points);
    if (found) {
        points->spacing = found->spacing, points->known = found->known;
        memcpy(points->starts, found->starts, (size_t)found->known * sizeof *found->starts);
        index->hits++;
    }
    unlock(index);
}

static void *allocate(pl_row_index *index, size_t size) {
    int64_t cost = (int64_t)size + MALLOC_OVERHEAD;
    void *memory = index->bytes + cost <= index->limit ? calloc(1, size) : NULL;
    if (memory) index->bytes += cost;
    return memory;
}

static void link_in(pl_row_index *index, entry *one) {
    one->next = *bucket_of(index, one->key);
    *bucket_of(index, one->key) = one;
}

static void grow(pl_row_index *index) {
    size_t old_count = index->bucket_count, count = PL_MAX(FIRST_BUCKETS, 4 * old_count);
    entry **old = index->buckets, **buckets = allocate(index, count * sizeof *buckets);
    if (!buckets) return;
    index->buckets = buckets, index->bucket_count = count;
    for (size_t i = 0; i < old_count; i++)
        for (entry *one = old[i], *next; one; one = next) next = one->next, link_in(index, one);
    if (old) index->bytes -= (int64_t)(old_count * sizeof *old) + MALLOC_OVERHEAD;
    free(old);
}

void pl_row_index_put(pl_row_index *index, pl_file_key key, const pl_entry_points *points) {
    if (!try_lock(index)) return;
    entry *one = find(index, key, points);
    size_t count = (size_t)(points->rows * pl_points_in_row(points->columns, points->spacing));
    if (!one && index->entries >= 2 * index->bucket_count) grow(index);
    if (!one && index->buckets &&
        (one = allocate(index, sizeof *one + count * sizeof *one->starts))) {
        one->key = key, one->spacing = (int32_t)points->spacing;
        one->rows = (int32_t)points->rows, one->columns = (int32_t)points->columns;
        link_in(index, one);
        index->entries++;
    }
    if (one && one->spacing == points->spacing && points->known > one->known) {
        memcpy(one->starts, points->starts, (size_t)points->known * sizeof *one->starts);
        one->known = (int32_t)points->known;
    }
    unlock(index);
}
