#include "codecs/jpeg/speculation.h"

#ifdef PL_HAS_FAST_JPEG
/* Of a part, in blocks. A short one is mostly nonsense, and long ones do not stay in the cache. */
enum { SHORTEST = 96, USUAL = 600 };
/* If chroma has the codes of luma, a stream that starts in the wrong block stays in it. */
enum { MOST_FAILURES = 4 };

/* Finds the first bit at which both parts start an MCU. It reads on in `before`, if need be. */
static bool synchronize(const pl_streams *s, pl_stream_part *before, pl_block_range *own,
                        pl_block_range *next) {
    const pl_stream_part *after = before + 1;
    int64_t block = own->first, other = 0;
    while (other < after->blocks) {
        int64_t gap = pl_part_position(s, after, other) - pl_part_position(s, before, block);
        if (!gap) {
            own->end = block, *next = (pl_block_range){other, after->blocks};
            return true;
        }
        if (gap < 0) other += s->blocks;
        else if (block < before->blocks || pl_streams_read_mcu(s, before)) block += s->blocks;
        else break;
    }
    own->end = before->blocks;
    return false;
}

static void read_parts(pl_streams *s, pl_scan_rest *rest, int64_t bits, int64_t most_blocks,
                       pl_block_range *ranges) {
    for (int i = 0; i < PL_STREAMS; i++) {
        int64_t start = rest->position + i * bits;
        pl_part_begin(s->parts + i, start, most_blocks,
                      i + 1 < PL_STREAMS ? start + bits : rest->end);
    }
    pl_streams_read(s, true);
    int joined = 1;
    while (joined < PL_STREAMS &&
           synchronize(s, s->parts + joined - 1, ranges + joined - 1, ranges + joined))
        joined++;
    rest->failures = joined > 1 ? 0 : rest->failures + 1;
}

void pl_speculate(pl_streams *s, pl_scan_rest *rest, pl_block_range ranges[PL_STREAMS]) {
    int64_t wanted = rest->wanted_blocks, most = PL_MIN(wanted, (int64_t)PL_SPECULATED_BLOCKS);
    /* Work past the wanted blocks is lost, so unless they are all that is left, it aims short. */
    int64_t aim = wanted < rest->blocks ? wanted - wanted / 8 : wanted;
    int64_t rounds = aim / (PL_STREAMS * USUAL) + 1, blocks = aim / (PL_STREAMS * rounds);
    int64_t bits = (rest->end - rest->position) * blocks / rest->blocks;
    memset(ranges, 0, PL_STREAMS * sizeof *ranges);
    if (blocks >= SHORTEST && bits > 0 && rest->failures < MOST_FAILURES)
        read_parts(s, rest, bits, most, ranges);
    if (ranges->end) return;
    pl_part_begin(s->parts, rest->position, most, rest->end);
    while (s->parts->position <= rest->end && pl_streams_read_mcu(s, s->parts)) continue;
    ranges->end = s->parts->blocks;
}
#endif
