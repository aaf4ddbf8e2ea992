/* WebDataset shards: tar files in which neighbouring members with one stem are one sample. */
#ifndef PL_TAR_H
#define PL_TAR_H

#include "formats/reader.h"

/* A record is the stem, and then the member for each of `count` lower-case suffixes. */
pl_framing pl_tar_framing(int64_t longest, int count, const pl_item *suffixes,
                          const pl_item *defaults, bool refuses_others);

#endif
