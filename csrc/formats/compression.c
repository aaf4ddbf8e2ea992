#include "formats/compression.h"

#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "formats/crc32c.h"

#define STARTS_WITH(magic) (size >= sizeof magic - 1 && !memcmp(start, magic, sizeof magic - 1))

static bool has_zlib_header(const uint8_t *start, size_t size) {
    return size >= 3 && (start[0] & 0x8f) == Z_DEFLATED && !(start[1] & 0x20) &&
           (start[0] << 8 | start[1]) % 31 == 0;
}

static bool inflates(const uint8_t *start, size_t size) {
    z_stream zlib = {.next_in = start, .avail_in = (uInt)size};
    int status = inflateInit(&zlib);
    for (uint8_t dropped[4096]; status == Z_OK && zlib.avail_in;) {
        zlib.next_out = dropped;
        zlib.avail_out = sizeof dropped;
        status = inflate(&zlib, Z_NO_FLUSH);
    }
    inflateEnd(&zlib);
    return status == Z_STREAM_END || (status == Z_OK && size >= PL_SNIFF_BYTES);
}

pl_compression pl_compression_of(const uint8_t *start, size_t size, pl_contents contents) {
    if (contents == PL_NEVER_COMPRESSED) return PL_PLAIN;
    /* A plain TFRecord file starts with an 8-byte length and its checksum. */
    if (contents == PL_HOLDS_TFRECORDS && size >= 12 && pl_masked_crc_follows(start, 8))
        return PL_PLAIN;
    if (STARTS_WITH("\x1f\x8b\x08")) return PL_GZIP;
    /* The second is a frame to skip, which parallel zstd writes first. */
    if (STARTS_WITH("\x28\xb5\x2f\xfd") || STARTS_WITH("\x50\x2a\x4d\x18")) return PL_ZSTD;
    if (STARTS_WITH("BZh") && size >= 10 && !memcmp(start + 4, "1AY&SY", 6)) return PL_BZIP2;
    if (STARTS_WITH("\xfd\x37zXZ\0")) return PL_XZ;
    if (STARTS_WITH("PK\3\4")) return PL_ZIP;
    if (!has_zlib_header(start, size)) return PL_PLAIN;
    /* A zlib header may occur in data, such as "HK". But no text starts with the two usual ones. */
    bool is_usual = STARTS_WITH("\x78\x9c") || STARTS_WITH("\x78\x01");
    bool is_sure = contents == PL_HOLDS_TFRECORDS || (contents == PL_HOLDS_TEXT && is_usual);
    return is_sure || inflates(start, size) ? PL_ZLIB : PL_PLAIN;
}
