/* The EXIF orientation of a JPEG or a PNG, from 1 to 8. It is 1 if missing or invalid. */
#include "program/kernel.h"

enum { UPRIGHT = 1, ORIENTATION_TAG = 0x112, SHORT = 3, LONG = 4, ENTRY_BYTES = 12 };
enum { APP1 = 0xE1, START_OF_SCAN = 0xDA };

static uint32_t number(const uint8_t *at, int bytes, bool is_big_endian) {
    uint32_t value = 0;
    for (int i = 0; i < bytes; i++) value = value << 8 | at[is_big_endian ? i : bytes - 1 - i];
    return value;
}

static int in_tiff(const uint8_t *tiff, size_t size) {
    if (size < 8 || (memcmp(tiff, "II", 2) && memcmp(tiff, "MM", 2))) return UPRIGHT;
    bool big = *tiff == 'M';
    size_t at = number(tiff + 4, 4, big);
    uint32_t entries = at + 2 <= size ? number(tiff + at, 2, big) : 0;
    for (at += 2; entries-- && at + ENTRY_BYTES <= size; at += ENTRY_BYTES) {
        uint32_t type = number(tiff + at + 2, 2, big);
        if (number(tiff + at, 2, big) != ORIENTATION_TAG || (type != SHORT && type != LONG))
            continue;
        uint32_t value = number(tiff + at + 8, type == SHORT ? 2 : 4, big);
        return value >= 1 && value <= 8 ? (int)value : UPRIGHT;
    }
    return UPRIGHT;
}

static int in_jpeg(const uint8_t *file, size_t size) {
    for (size_t at = 2; at + 4 <= size && file[at] == 0xFF && file[at + 1] != START_OF_SCAN;) {
        size_t length = PL_MIN(number(file + at + 2, 2, true), size - at - 2);
        if (file[at + 1] == APP1 && length >= 8 && !memcmp(file + at + 4, "Exif\0", 6))
            return in_tiff(file + at + 10, length - 8);
        at += file[at + 1] == 0xFF ? 1 : 2 + length;
    }
    return UPRIGHT;
}

static int in_png(const uint8_t *file, size_t size) {
    for (size_t at = 8, length; at + 8 <= size; at += 12 + length) {
        length = PL_MIN(number(file + at, 4, true), size - at - 8);
        if (!memcmp(file + at + 4, "eXIf", 4)) return in_tiff(file + at + 8, length);
    }
    return UPRIGHT;
}

PL_KERNEL(exif_orientation) {
    PL_EACH_ROW(call, row) {
        const pl_item *file = pl_input_string(call, 0, row);
        const uint8_t *data = (const uint8_t *)file->data;
        if (file->size >= 3 && !memcmp(data, "\xFF\xD8\xFF", 3))
            pl_output_int(call, 0, row, in_jpeg(data, file->size));
        else if (file->size >= 4 && !memcmp(data, "\x89PNG", 4))
            pl_output_int(call, 0, row, in_png(data, file->size));
        else PL_FAIL(call, row, PL_UNSUPPORTED, "neither a JPEG nor a PNG");
    }
}
