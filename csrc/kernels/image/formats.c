/* What Pillow calls a file's format and mode, from its header. */
#include "program/kernel.h"

/* In the order of `HEADERS` in pipeline/_interop/pillow/opening.py. */
enum {
    OTHER,
    JPEG_L,
    JPEG_RGB,
    MPO_RGB,
    PNG_1,
    PNG_L,
    PNG_NARROW_L,
    PNG_P,
    PNG_RGB,
    PNG_LA,
    PNG_RGBA
};
enum { FIRST_FRAME = 0xC0, PROGRESSIVE_FRAME = 0xC2, START_OF_SCAN = 0xDA, APP2 = 0xE2 };

static int of_jpeg(const uint8_t *file, size_t size) {
    bool has_more_pictures = false;
    int components = 0;
    for (size_t at = 2; at + 10 <= size && file[at] == 0xFF && file[at + 1] != START_OF_SCAN;) {
        int marker = file[at + 1];
        has_more_pictures |= marker == APP2 && !memcmp(file + at + 4, "MPF", 4);
        if (marker >= FIRST_FRAME && marker <= PROGRESSIVE_FRAME && file[at + 4] == 8)
            components = file[at + 9];
        at += marker == 0xFF ? 1 : 2 + (size_t)(file[at + 2] << 8 | file[at + 3]);
    }
    if (components == 3) return has_more_pictures ? MPO_RGB : JPEG_RGB;
    return components == 1 && !has_more_pictures ? JPEG_L : OTHER;
}

static int of_png(int depth, int colour_type) {
    if (depth > 8) return OTHER;
    switch (colour_type) {
    case 0: return depth == 1 ? PNG_1 : depth == 8 ? PNG_L : PNG_NARROW_L;
    case 2: return PNG_RGB;
    case 3: return PNG_P;
    case 4: return PNG_LA;
    case 6: return PNG_RGBA;
    default: return OTHER;
    }
}

PL_KERNEL(pillow_header) {
    PL_EACH_ROW(call, row) {
        const pl_item *file = pl_input_string(call, 0, row);
        const uint8_t *data = (const uint8_t *)file->data;
        int found = OTHER;
        if (file->size >= 3 && !memcmp(data, "\xFF\xD8\xFF", 3)) found = of_jpeg(data, file->size);
        if (file->size >= 26 && !memcmp(data, "\x89PNG", 4)) found = of_png(data[24], data[25]);
        pl_output_int(call, 0, row, found);
    }
}
