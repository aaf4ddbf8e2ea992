#include "formats/source.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { INPUT_BYTES = 64 << 10, GZIP_OR_ZLIB = MAX_WBITS + 32 };

struct pl_source {
    int file;
    int64_t file_size, delivered;
    bool compressed, inside_member;
    const char *damage; /* found, and reported once the good bytes are used up */
    z_stream zlib;      /* next_in and avail_in also hold a plain file's first bytes */
    uint8_t input[INPUT_BYTES];
    size_t path_size;
    char path[];
};

static bool looks_compressed(const uint8_t *start, size_t size) {
    if (size < 3) return false;
    if (start[0] == 0x1f && start[1] == 0x8b && start[2] == Z_DEFLATED) return true;
    return (start[0] & 0x8f) == Z_DEFLATED && !(start[1] & 0x20) &&
           (start[0] << 8 | start[1]) % 31 == 0;
}

static bool refill(pl_source *source, size_t size, pl_error *error) {
    int64_t got = pl_file_read(source->file, source->input, size);
    if (got < 0) return pl_error_from_errno(error, source->path, source->path_size);
    source->zlib.next_in = source->input;
    source->zlib.avail_in = (uInt)got;
    return true;
}

pl_source *pl_source_open(const char *path, size_t path_size,
                          bool (*is_plain)(const uint8_t *, size_t), pl_error *error) {
    pl_source *source = malloc(sizeof *source + path_size);
    if (!source) return pl_error_no_memory(error), NULL;
    memset(source, 0, offsetof(pl_source, input));
    if (path_size) memcpy(source->path, path, path_size);
    source->path_size = path_size;
    source->file = pl_file_open(path, path_size, &source->file_size);
    bool opened = source->file >= 0 ? refill(source, PL_SNIFF_BYTES, error)
                                    : pl_error_from_errno(error, path, path_size);
    size_t sniffed = source->zlib.avail_in;
    if (opened && looks_compressed(source->input, sniffed) && !is_plain(source->input, sniffed)) {
        source->compressed = inflateInit2(&source->zlib, GZIP_OR_ZLIB) == Z_OK;
        opened = source->compressed || pl_error_no_memory(error);
    }
    return opened ? source : (pl_source_close(source), NULL);
}

void pl_source_close(pl_source *source) {
    if (!source) return;
    if (source->compressed) inflateEnd(&source->zlib);
    if (source->file >= 0) pl_file_close(source->file);
    free(source);
}

static int64_t read_plain(pl_source *source, uint8_t *into, size_t size, pl_error *error) {
    size_t held = PL_MIN(size, source->zlib.avail_in);
    memcpy(into, source->zlib.next_in, held);
    source->zlib.next_in += held;
    source->zlib.avail_in -= (uInt)held;
    int64_t got = pl_file_read(source->file, into + held, size - held);
    if (got < 0) return pl_error_from_errno(error, source->path, source->path_size), -1;
    return got + (int64_t)held;
}

static int64_t read_inflated(pl_source *source, uint8_t *into, size_t size, pl_error *error) {
    z_stream *zlib = &source->zlib;
    size_t done = 0;
    while (done < size && !source->damage) {
        if (!zlib->avail_in && !refill(source, INPUT_BYTES, error)) return -1;
        bool exhausted = !zlib->avail_in;
        if (!source->inside_member) {
            if (exhausted) break;
            /* Members may follow one another, and tape tools pad with zeros. */
            for (; zlib->avail_in && !*zlib->next_in; zlib->avail_in--) zlib->next_in++;
            if (!zlib->avail_in) continue;
            inflateReset(zlib);
        }
        zlib->next_out = into + done;
        zlib->avail_out = (uInt)PL_MIN(size - done, (size_t)1 << 30);
        int status = inflate(zlib, Z_NO_FLUSH);
        done = (size_t)(zlib->next_out - into);
        source->inside_member = status != Z_STREAM_END;
        if (status == Z_MEM_ERROR) return pl_error_no_memory(error), -1;
        if (status == Z_BUF_ERROR && exhausted) source->damage = "it is truncated";
        else if (status == Z_DATA_ERROR || status == Z_NEED_DICT)
            source->damage = zlib->msg ? zlib->msg : "it is damaged";
    }
    if (done || !size || !source->damage) return (int64_t)done;
    return pl_error_set(error, PL_DATA_ERROR, "cannot decompress the file: %s", source->damage), -1;
}

int64_t pl_source_read(pl_source *source, void *into, size_t size, pl_error *error) {
    int64_t got = (source->compressed ? read_inflated : read_plain)(source, into, size, error);
    if (got > 0) source->delivered += got;
    return got;
}

int64_t pl_source_remaining(const pl_source *source) {
    if (source->compressed || source->file_size < source->delivered) return -1;
    return source->file_size - source->delivered;
}

bool pl_source_skip(pl_source *source, int64_t bytes, pl_error *error) {
    if (bytes >= source->zlib.avail_in && bytes <= pl_source_remaining(source)) {
        if (pl_file_advance(source->file, bytes - source->zlib.avail_in) < 0)
            return pl_error_from_errno(error, source->path, source->path_size);
        source->zlib.avail_in = 0;
        source->delivered += bytes;
        return true;
    }
    for (char dropped[16 << 10]; bytes > 0;) {
        int64_t got =
            pl_source_read(source, dropped, (size_t)PL_MIN(bytes, (int64_t)sizeof dropped), error);
        if (got < 0) return false;
        if (!got) return pl_error_set(error, PL_DATA_ERROR, "the file is shorter than it was");
        bytes -= got;
    }
    return true;
}
