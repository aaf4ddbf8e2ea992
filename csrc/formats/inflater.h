/* Inflates a file on the pool, before and while it is read. A gzip stream is serial, and feeds only
   about 3 cores that decode photos, so a reader inflates several files at once. */
#ifndef PL_INFLATER_H
#define PL_INFLATER_H

#include "formats/source.h"
#include "scheduler/run.h"

typedef struct pl_inflater pl_inflater;

/* NULL unless the path opens as a compressed file. The caller meets any error in the file's turn.
 */
pl_inflater *pl_inflater_open(pl_run *run, const char *path, size_t path_size,
                              pl_contents contents);
void pl_inflater_free(pl_inflater *inflater);

/* Starts the work, or continues it. It pauses while the run has a quarter of its budget in use.
   Returns false if there is none that can be done now. */
bool pl_inflater_resume(pl_inflater *inflater);

/* `fresh` has just been opened from the same path. If the file is still the same, this closes it,
   and returns a source that reads from the inflater, which must outlive it. Else it is returned. */
pl_source *pl_inflater_replace(pl_inflater *inflater, pl_source *fresh, pl_error *error);

#endif
