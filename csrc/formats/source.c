#include "formats/source.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "formats/file_version.h"

enum { INPUT_BYTES = 64 << 10, GZIP_OR_ZLIB = MAX_WBITS + 32 };

struct pl_source {
    int file;
    pl_read_callbacks callbacks; /* in place of the file, if its `read` is set */
    pl_file_version version;
    int64_t file_size, delivered;
    bool compressed, inside_member;
    int failure;        /* the errno of a read, after which the position is not known */
    const char *damage; /* reported after the last good bytes have been read */
    z_stream zlib;      /* next_in and avail_in also hold a plain file's first bytes */
    uint8_t input[INPUT_BYTES];
    size_t path_size;
    char path[];
};

static int64_t read_file(pl_source *source, void *into, size_t size, pl_error *error) {
    int64_t got = source->failure ? -1 : pl_file_read(source->file, into, size);
    if (got >= 0) return pl_is_unchanged(source->file, source->version, error) ? got : -1;
    errno = source->failure = source->failure ? source->failure : errno;
    return pl_error_from_errno(error, source->path, source->path_size), -1;
}

static bool refill(pl_source *source, size_t size, pl_error *error) {
    int64_t got = read_file(source, source->input, size, error);
    if (got < 0) return false;
    source->zlib.next_in = source->input;
    source->zlib.avail_in = (uInt)got;
    return true;
}

static bool sniff(pl_source *source, pl_contents contents, pl_error *error) {
    if (!refill(source, PL_SNIFF_BYTES, error)) return false;
    pl_compression kind = pl_compression_of(source->input, source->zlib.avail_in, contents);
    if (kind == PL_PLAIN) return true;
    if (kind > PL_ZLIB) return pl_error_set(error, PL_UNSUPPORTED, "neither gzip nor zlib");
    source->compressed = inflateInit2(&source->zlib, GZIP_OR_ZLIB) == Z_OK;
    return source->compressed || pl_error_no_memory(error);
}

static pl_source *new_source(size_t path_size, pl_error *error) {
    pl_source *source = malloc(sizeof *source + path_size);
    if (!source) return pl_error_no_memory(error), NULL;
    memset(source, 0, offsetof(pl_source, input));
    source->file = -1;
    source->file_size = -1;
    source->path_size = path_size;
    return source;
}

pl_source *pl_source_open(const char *path, size_t path_size, pl_contents contents,
                          pl_error *error) {
    if (pl_is_url(path, path_size) || pl_is_stream(path, path_size))
        return pl_error_set(error, PL_UNSUPPORTED, "not a regular file"), NULL;
    pl_source *source = new_source(path_size, error);
    if (!source) return NULL;
    if (path_size) memcpy(source->path, path, path_size);
    source->file = pl_file_open(path, path_size, &source->file_size);
    if (source->file >= 0) source->version = pl_version_of(source->file);
    bool opened = source->file >= 0 ? sniff(source, contents, error)
                                    : pl_error_from_errno(error, path, path_size);
    return opened ? source : (pl_source_close(source), NULL);
}

pl_source *pl_source_of_callbacks(pl_read_callbacks callbacks, pl_error *error) {
    pl_source *source = new_source(0, error);
    if (source) source->callbacks = callbacks;
    return source;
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
    int64_t got = read_file(source, into + held, size - held, error);
    return got < 0 ? got : got + (int64_t)held;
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
    if (source->callbacks.read)
        return source->callbacks.read(source->callbacks.self, into, size, error);
    int64_t got = (source->compressed ? read_inflated : read_plain)(source, into, size, error);
    if (got > 0) source->delivered += got;
    return got;
}

int64_t pl_source_remaining(const pl_source *source) {
    if (source->compressed || source->file_size < source->delivered) return -1;
    return source->file_size - source->delivered;
}

bool pl_source_is_compressed(const pl_source *source) { return source->compressed; }

bool pl_source_is_same_file(const pl_source *a, const pl_source *b) {
    struct stat first, second;
    return !fstat(a->file, &first) && !fstat(b->file, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino && !memcmp(&a->version, &b->version, sizeof a->version);
}

int pl_source_plain_file(const pl_source *source) {
    return source->compressed || source->failure ? -1 : source->file;
}

bool pl_source_is_unchanged(const pl_source *source) {
    return pl_is_unchanged(source->file, source->version, &(pl_error){0});
}

bool pl_source_skip(pl_source *source, int64_t bytes, pl_error *error) {
    if (source->callbacks.skip) return source->callbacks.skip(source->callbacks.self, bytes, error);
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
