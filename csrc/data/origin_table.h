/* Numbers for the files and sources that rows come from, so that errors can name them. */
#ifndef PL_ORIGIN_TABLE_H
#define PL_ORIGIN_TABLE_H

#include "base/platform.h"

typedef struct {
    pl_mutex lock; /* guards the rest */
    char **names;  /* place n is names[n - 1] */
    uint32_t count;
    uint32_t *table; /* open addressing over the names */
    uint32_t table_size;
} pl_places;

void pl_places_init(pl_places *places);
void pl_places_destroy(pl_places *places);
/* The origin of record 0 at `name`: the same each time. 0, which names nothing, if out of room. */
uint64_t pl_places_origin(pl_places *places, const char *name, size_t size);
/* NULL for an origin that names nothing. Lasts as long as `places`. */
const char *pl_places_name(pl_places *places, uint64_t origin);

#endif
