/* Our JPEG decoder against libjpeg-turbo, on files that it draws, encodes and damages.

   Usage: jpeg SEED FILES SECONDS. It stops at either limit. `make fuzz` runs it under sanitizers.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include "base/cpu.h"
#include "codecs/jpeg/libjpeg.h"
#include "codecs/jpeg/row_index.h"
#include "codecs/jpeg/scan.h"
#include "images.h"

#ifndef PL_HAS_FAST_JPEG
/* Never called: main leaves at once. */
#define pl_scan_decode(...) false
#define pl_geometry_of(...) false
#endif

enum { MUTANTS = 12, BOXES = 3, LARGEST_SIDE = 500, MOST_PIXELS = 1 << 18 };

static void draw_line(uint8_t *line, size_t size, int noise) {
    for (size_t i = 0; i < size; i++)
        line[i] =
            noise < 0 ? (uint8_t)-below(2) : (uint8_t)(line[i] + below(2 * noise + 1) - noise);
}

static uint8_t *encoded(unsigned long *size) {
    static const int noises[] = {0, 2, 20, 127, -1};
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    uint8_t *data = NULL, line[3 * LARGEST_SIDE] = {0};
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, size);
    /* Only a large image is read speculatively. */
    int longest = below(3) ? 64 : below(4) ? 200 : LARGEST_SIDE;
    jpeg.image_width = (JDIMENSION)(1 + below(longest));
    jpeg.image_height = (JDIMENSION)(1 + below(longest));
    jpeg.input_components = below(5) ? 3 : 1;
    jpeg.in_color_space = jpeg.input_components == 3 ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, (int)(below(3) ? 1 + below(100) : 100), TRUE);
    int sampling = (int)below(3);
    jpeg.comp_info[0].h_samp_factor = 1 + (sampling > 0);
    jpeg.comp_info[0].v_samp_factor = 1 + (sampling > 1);
    for (int i = 1, shares_codes = !below(8); shares_codes && i < jpeg.num_components; i++)
        jpeg.comp_info[i].dc_tbl_no = jpeg.comp_info[i].ac_tbl_no = 0;
    jpeg.optimize_coding = (boolean)below(2);
    jpeg.restart_interval = (unsigned)(below(3) ? 0 : below(20));
    jpeg_start_compress(&jpeg, TRUE);
    for (int noise = noises[below(5)]; jpeg.next_scanline < jpeg.image_height;) {
        if (!below(100)) noise = noises[below(5)];
        if (!below(200)) noise = 0, memset(line, 0, sizeof line);
        draw_line(line, 3 * jpeg.image_width, noise);
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){line}, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return data;
}

/* Returns what is wrong, or NULL. */
static const char *check(const uint8_t *data, size_t size, bool is_intact, pl_row_index *index) {
    pl_baseline jpeg;
    if (!pl_baseline_read(&jpeg, data, size) || jpeg.height * jpeg.width > MOST_PIXELS) return NULL;
    pl_error error;
    int channels = below(4) ? 3 : 1, shrink = below(2) ? 1 : 2 << below(3);
    pl_geometry image;
    if (!pl_geometry_of(&image, &jpeg, shrink)) return NULL;
    pl_decode_options options = {.channels = channels,
                                 .shrink = shrink,
                                 .fancy_upsampling = true,
                                 .acceptable_fraction = 2,
                                 .max_pixels = MOST_PIXELS};
    result theirs = {.decoding = {.data = data,
                                  .size = size,
                                  .options = options,
                                  .error = &error,
                                  .index = index,
                                  .accept = provide,
                                  .box = {0, 0, image.height, image.width}}};
    result ours = theirs;
    pl_decode_with_libjpeg(&theirs.decoding);
    const char *problem = NULL;
    for (int turn = 0, whole = (int)below(BOXES + 1); turn <= BOXES && !problem; turn++) {
        ours.decoding.box = turn == whole ? (pl_box){0, 0, image.height, image.width}
                                          : some_box(image.height, image.width);
        provide(&ours.decoding, 0, 0, channels);
        bool decoded = pl_scan_decode(&jpeg, &image, &ours.decoding, channels, ours.pixels);
        /* Damage that no pixel of a smaller box depends on may go unnoticed. */
        if (!decoded && is_intact) problem = "an intact file was left to libjpeg-turbo";
        else if (decoded && !theirs.decoding.decoded && turn == whole)
            problem = "damage went unnoticed";
        else if (decoded && theirs.decoding.decoded &&
                 !same_box(&theirs, image.width, &ours, channels))
            problem = "the pixels differ";
        compared += decoded && theirs.decoding.decoded;
        refused += !decoded;
        free(ours.pixels);
    }
    free(theirs.pixels);
    return problem;
}

int main(int count, char **arguments) {
    if (count != 4) return fputs("usage: jpeg SEED FILES SECONDS\n", stderr), 2;
    if (!pl_use_simd) return puts("this CPU uses only libjpeg-turbo"), 0;
    int64_t first = atoll(arguments[1]), end = first + atoll(arguments[2]), seed = first;
    int64_t deadline = pl_now() + atoll(arguments[3]) * 1000 * PL_MILLISECOND, hits = 0;
    for (; seed < end && pl_now() < deadline; seed++) {
        generator = (pl_stream){pl_derive(0, (uint64_t)seed)};
        pl_cpu_limit_vectors(seed % 2 ? 256 : 512);
        pl_row_index *index = pl_row_index_new();
        pl_row_index_limit(index, below(40000));
        unsigned long whole_size = 0;
        uint8_t *data = encoded(&whole_size);
        const char *problem = check(data, whole_size, true, index);
        for (int i = 0; i < MUTANTS && !problem; i++) {
            size_t size = whole_size;
            uint8_t *mutant = damaged(data, &size);
            problem = check(mutant, size, false, index);
            free(mutant);
        }
        hits += pl_row_index_hits(index);
        pl_row_index_free(index);
        free(data);
        if (problem) return fprintf(stderr, "seed %" PRId64 ": %s\n", seed, problem), 1;
    }
    printf("%" PRId64 " files: %" PRId64 " decodes equal, %" PRId64
           " left to libjpeg-turbo, %" PRId64 " began from the index\n",
           seed - first, compared, refused, hits);
    return !compared || !hits;
}
