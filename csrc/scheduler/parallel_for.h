/* A loop whose turns idle workers may share. */
#ifndef PL_PARALLEL_FOR_H
#define PL_PARALLEL_FOR_H

#include "scheduler/pool.h"

/* Calls `body` for each number below `count`, and returns when all calls have. The caller takes
   part, so it ends even if no worker is free. */
void pl_parallel_for(pl_quota *quota, int count, void (*body)(void *argument, int number),
                     void *argument);

#endif
