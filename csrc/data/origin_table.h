/* Interns the names of the files and sources that rows come from, so that errors can name them. */
#ifndef PL_ORIGIN_TABLE_H
#define PL_ORIGIN_TABLE_H

#include "base/platform.h"

typedef struct {
    pl_mutex lock; /* guards the rest */
    char **names;  /* source n is names[n - 1] */
    uint32_t count;
    uint32_t *table; /* open addressing over the names */
    uint32_t table_size;
} pl_origin_table;

void pl_origin_table_init(pl_origin_table *origins);
void pl_origin_table_destroy(pl_origin_table *origins);
/* Returns the origin of record 0 of `name`, or 0, which names nothing, if the table is full. */
uint64_t pl_origin_table_intern(pl_origin_table *origins, const char *name, size_t size);
/* Returns NULL for an origin that names nothing. The name lives as long as the table. */
const char *pl_origin_table_name(pl_origin_table *origins, uint64_t origin);

#endif
