/* Our PNG decoder against libpng, on files that it writes and damages.

   Usage: png SEED FILES SECONDS. It stops at either limit. `make fuzz` runs it under sanitizers. */
#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>

#include "base/cpu.h"
#include "codecs/png/libpng.h"
#include "codecs/png/plain.h"
#include "images.h"

enum { MUTANTS = 6, LONGEST_SIDE = 70, ROOM = 1 << 16, SIGNATURE = 8, PALETTE = 3 };

static void put_number(uint8_t *at, size_t number) {
    for (int i = 0; i < 4; i++) at[i] = (uint8_t)(number >> (24 - 8 * i));
}

static uint8_t *put_chunk(uint8_t *at, const char *name, const void *data, size_t size) {
    put_number(at, size);
    memcpy(at + 4, name, 4), memcpy(at + 8, data, size);
    return at + 12 + size;
}

static void put_checksums(uint8_t *file, size_t size) {
    for (size_t at = SIGNATURE, length; at + 12 <= size; at += 12 + length) {
        length = 0;
        for (size_t i = 0; i < 4; i++) length = length << 8 | file[at + i];
        if (length > size - at - 12) return;
        put_number(file + at + 8 + length, crc32(0, file + at + 4, (uInt)length + 4));
    }
}

/* Any bytes make valid lines, so it draws them already filtered. */
static size_t encode(uint8_t *file) {
    static uint8_t lines[ROOM], packed[ROOM];
    int kind = (int)below(4), samples = (int[]){1, 3, 1, 4}[kind], spread = 1 << below(9);
    size_t height = 1 + (size_t)below(LONGEST_SIDE), width = 1 + (size_t)below(LONGEST_SIDE);
    size_t step = 1 + width * (size_t)samples;
    for (size_t i = 0; i < PL_MAX(height * step, 768); i++)
        lines[i] = (uint8_t)(i % step ? below(spread) - spread / 2 : below(5));
    uint8_t header[13] = {[8] = 8, [9] = (uint8_t[]){0, 2, PALETTE, 6}[kind]};
    put_number(header, width), put_number(header + 4, height);
    uint8_t *at = put_chunk((uint8_t *)memcpy(file, "\x89PNG\r\n\x1a\n", SIGNATURE) + SIGNATURE,
                            "IHDR", header, sizeof header);
    if (below(2)) at = put_chunk(at, "gAMA", "\0\0\xb1\x8f", 4);
    if (header[9] == PALETTE) at = put_chunk(at, "PLTE", lines, 3 * (1 + (size_t)below(256)));
    uLongf size = ROOM;
    compress2(packed, &size, lines, height * step, (int)below(10));
    for (size_t done = 0, part; done < size; done += part) {
        part = below(2) ? size - done : (size_t)below((int64_t)(size - done) + 1);
        at = put_chunk(at, "IDAT", packed + done, part);
    }
    size = (size_t)(put_chunk(at, "IEND", "", 0) - file);
    put_checksums(file, size);
    return size;
}

static int64_t own_width, own_channels;

static uint8_t *provide_whole(pl_decoding *decoding, int64_t height, int64_t width, int channels) {
    decoding->box = (pl_box){0, 0, height, own_width = width};
    return provide(decoding, height, width, (int)(own_channels = channels));
}

static uint8_t *provide_part(pl_decoding *decoding, int64_t height, int64_t width, int channels) {
    decoding->box = below(2) ? some_box(height, width) : (pl_box){0, 0, height, width};
    return provide(decoding, height, width, channels);
}

static result by_libpng(const uint8_t *data, size_t size, int channels) {
    static pl_error error;
    result r = {.decoding = {.data = data,
                             .size = size,
                             .options = {.channels = channels, .max_pixels = 1 << 18},
                             .error = &error,
                             .accept = provide_whole}};
    pl_decode_with_libpng(&r.decoding);
    return r;
}

/* Returns what is wrong, or NULL. */
static const char *check(const uint8_t *data, size_t size, const uint8_t *intact,
                         size_t intact_size) {
    int channels = below(2) ? 3 : 0;
    result theirs = by_libpng(data, size, channels), ours = {.decoding = theirs.decoding};
    ours.decoding.accept = provide_part, ours.decoding.decoded = false;
    bool decoded = pl_decode_plain_png(&ours.decoding);
    /* libdeflate allows a few codes that zlib does not. The checksum then shows that no harm is
       done. */
    if (decoded && !theirs.decoding.decoded)
        free(theirs.pixels), theirs = by_libpng(intact, intact_size, channels);
    const char *problem = NULL;
    if (!decoded && data == intact) problem = "an intact file was left to libpng";
    else if (decoded && !same_box(&theirs, own_width, &ours, (int)own_channels))
        problem = "the pixels differ";
    compared += decoded, refused += !decoded;
    free(ours.pixels), free(theirs.pixels);
    return problem;
}

int main(int count, char **arguments) {
    if (count != 4) return fputs("usage: png SEED FILES SECONDS\n", stderr), 2;
    int64_t first = atoll(arguments[1]), end = first + atoll(arguments[2]), seed = first;
    int64_t deadline = pl_now() + atoll(arguments[3]) * 1000 * PL_MILLISECOND;
    static uint8_t file[ROOM];
    for (; seed < end && pl_now() < deadline; seed++) {
        generator = (pl_stream){pl_derive(0, (uint64_t)seed)};
        pl_cpu_limit_vectors(below(4) ? 512 : 0);
        size_t whole_size = encode(file);
        const char *problem = check(file, whole_size, file, whole_size);
        for (int i = 0; i < MUTANTS && !problem; i++) {
            size_t size = whole_size;
            uint8_t *mutant = damaged(file, &size);
            if (below(4)) put_checksums(mutant, size);
            problem = check(mutant, size, file, whole_size);
            free(mutant);
        }
        if (problem) return fprintf(stderr, "seed %" PRId64 ": %s\n", seed, problem), 1;
    }
    printf("%" PRId64 " files: %" PRId64 " decodes equal, %" PRId64 " left to libpng\n",
           seed - first, compared, refused);
    return !compared;
}
