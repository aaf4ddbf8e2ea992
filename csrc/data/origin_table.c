#include "data/origin_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "data/chunk.h"

enum { MOST_SOURCES = (1 << (64 - PL_RECORD_BITS)) - 1 };

void pl_origin_table_init(pl_origin_table *origins) {
    *origins = (pl_origin_table){0};
    pl_mutex_init(&origins->lock);
}

void pl_origin_table_destroy(pl_origin_table *origins) {
    for (uint32_t i = 0; i < origins->count; i++) free(origins->names[i]);
    free(origins->names);
    free(origins->table);
    pl_mutex_destroy(&origins->lock);
}

static uint32_t *entry_for(const pl_origin_table *origins, const char *name, size_t size) {
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = hash * 131 + (uint8_t)name[i];
    for (hash = pl_mix64(hash);; hash++) {
        uint32_t *entry = origins->table + hash % origins->table_size;
        const char *known = *entry ? origins->names[*entry - 1] : NULL;
        if (!known || (strlen(known) == size && !memcmp(known, name, size))) return entry;
    }
}

static bool reserve(pl_origin_table *origins) {
    if (2 * origins->count < origins->table_size) return true;
    uint32_t size = PL_MAX(16, 2 * origins->table_size);
    char **names = realloc(origins->names, size / 2 * sizeof *names);
    if (names) origins->names = names;
    uint32_t *table = names ? calloc(size, sizeof *table) : NULL;
    if (!table) return false;
    free(origins->table);
    origins->table = table;
    origins->table_size = size;
    for (uint32_t i = 0; i < origins->count; i++)
        *entry_for(origins, names[i], strlen(names[i])) = i + 1;
    return true;
}

uint64_t pl_origin_table_intern(pl_origin_table *origins, const char *name, size_t size) {
    uint64_t source = 0;
    pl_lock(&origins->lock);
    if (size && !memchr(name, 0, size) && reserve(origins)) {
        uint32_t *entry = entry_for(origins, name, size);
        char *copy = !*entry && origins->count < MOST_SOURCES ? calloc(1, size + 1) : NULL;
        if (copy) {
            origins->names[origins->count] = memcpy(copy, name, size);
            *entry = ++origins->count;
        }
        source = *entry;
    }
    pl_unlock(&origins->lock);
    return source << PL_RECORD_BITS;
}

const char *pl_origin_table_name(pl_origin_table *origins, uint64_t origin) {
    uint64_t source = origin >> PL_RECORD_BITS;
    pl_lock(&origins->lock);
    const char *name = source && source <= origins->count ? origins->names[source - 1] : NULL;
    pl_unlock(&origins->lock);
    return name;
}
