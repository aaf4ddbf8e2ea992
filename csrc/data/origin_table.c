#include "data/origin_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "data/chunk.h"

enum { MOST_PLACES = (1 << (64 - PL_RECORD_BITS)) - 1 };

void pl_places_init(pl_places *places) {
    *places = (pl_places){0};
    pl_mutex_init(&places->lock);
}

void pl_places_destroy(pl_places *places) {
    for (uint32_t i = 0; i < places->count; i++) free(places->names[i]);
    free(places->names);
    free(places->table);
    pl_mutex_destroy(&places->lock);
}

static uint32_t *entry_for(const pl_places *places, const char *name, size_t size) {
    uint64_t hash = 0;
    for (size_t i = 0; i < size; i++) hash = hash * 131 + (uint8_t)name[i];
    for (hash = pl_scramble(hash);; hash++) {
        uint32_t *entry = places->table + hash % places->table_size;
        const char *known = *entry ? places->names[*entry - 1] : NULL;
        if (!known || (strlen(known) == size && !memcmp(known, name, size))) return entry;
    }
}

static bool make_room(pl_places *places) {
    if (2 * places->count < places->table_size) return true;
    uint32_t size = PL_MAX(16, 2 * places->table_size);
    char **names = realloc(places->names, size / 2 * sizeof *names);
    if (names) places->names = names;
    uint32_t *table = names ? calloc(size, sizeof *table) : NULL;
    if (!table) return false;
    free(places->table);
    places->table = table;
    places->table_size = size;
    for (uint32_t i = 0; i < places->count; i++)
        *entry_for(places, names[i], strlen(names[i])) = i + 1;
    return true;
}

uint64_t pl_places_origin(pl_places *places, const char *name, size_t size) {
    uint64_t place = 0;
    pl_lock(&places->lock);
    if (size && !memchr(name, 0, size) && make_room(places)) {
        uint32_t *entry = entry_for(places, name, size);
        char *copy = !*entry && places->count < MOST_PLACES ? calloc(1, size + 1) : NULL;
        if (copy) {
            places->names[places->count] = memcpy(copy, name, size);
            *entry = ++places->count;
        }
        place = *entry;
    }
    pl_unlock(&places->lock);
    return place << PL_RECORD_BITS;
}

const char *pl_places_name(pl_places *places, uint64_t origin) {
    uint64_t place = origin >> PL_RECORD_BITS;
    pl_lock(&places->lock);
    const char *name = place && place <= places->count ? places->names[place - 1] : NULL;
    pl_unlock(&places->lock);
    return name;
}
